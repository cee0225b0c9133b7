// MetricFlow finds joins by entities of the same name, up to two steps away. A model declares its joins, and no table may
// reach another by two paths or in a circle. So a parent that a table already reaches is joined under an alias.
import { dependencyOrder } from '../../../model/graph.ts';
import { certain } from '../../../query/collections.ts';
import { identifier, type Names } from '../../init/naming.ts';
import { type Draft, oneOrList } from '../draft.ts';
import type { Origin } from '../omissions.ts';
import type { Dimension, Element, Entity } from './semantic-models.ts';
import type { Table } from './tables.ts';

/** A table, or an alias of one. */
export interface Node {
  readonly name: string;
  readonly table: Table;
  /** Its `metric_time`, at which it finds the versions of its parents. */
  readonly time: Dimension | undefined;
  /** The names of itself, and of all that its joins lead to. */
  readonly reached: Set<string>;
  /** Its parents and their parents, by MetricFlow's rules. */
  readonly routes: Route[];
  /** Every node that it joins to directly. */
  readonly parents: Node[];
}

export interface Route {
  /** The entities on the way, which lead MetricFlow's names for what is at the end. */
  readonly entities: readonly string[];
  readonly path: readonly string[];
  readonly end: Node;
}

/** A way to join, before it is known under which name. */
interface Link extends Origin {
  readonly parent: Table;
  readonly by: readonly string[];
  readonly to: readonly string[];
  /** Such tables are joined under an alias, or a child could join only one of the two by its own name. */
  readonly isOneToOne?: boolean;
}

export class Joins {
  readonly #draft: Draft;
  readonly #names: Names;
  readonly #tables: readonly Table[];
  /** Parents come before their children. */
  readonly nodes = new Map<Table, Node>();

  constructor(draft: Draft, names: Names, tables: readonly Table[], timeOf: (table: Table) => Dimension | undefined) {
    this.#draft = draft;
    this.#names = names;
    this.#tables = tables;
    const byName = new Map(tables.map((table) => [table.name, table]));
    const parentsOf = (name: string): string[] => {
      const table = certain(byName.get(name), name);
      const foreign = table.model.entities.filter(({ type }) => type === 'foreign');
      const tested = table.properties.references.flatMap(({ parent }) => this.#tableOf(parent.from) ?? []);
      return [...foreign.flatMap((entity) => this.#parentsBy(entity, table)), ...tested].map((parent) => parent.name);
    };
    for (const name of dependencyOrder(byName.keys(), parentsOf).order) {
      const table = certain(byName.get(name), name);
      this.nodes.set(table, this.root(table, timeOf(table)));
    }
  }

  /** A node with all of a table's joins. Given a name, it is an alias, which lets the table be dated by another time. */
  root(table: Table, time: Dimension | undefined, alias?: string): Node {
    const node = this.#node(table, time, alias);
    const links: Link[] = [];
    for (const entity of table.model.entities) {
      for (const parent of this.#parentsBy(entity, table)) {
        if (parent.isVersioned && !time) continue;
        const link = this.#link(table, entity, parent);
        links.push(link);
        const end = this.#join(node, link, node.reached);
        node.routes.push({ entities: [entity.name], path: [end.name], end });
        this.#addSecondSteps(node, entity.name, end);
      }
    }
    for (const reference of table.properties.references) {
      const parent = this.#tableOf(reference.parent.from);
      const by = reference.by.map(identifier);
      const isKnown = links.some((link) => link.parent === parent && link.by[0] === by[0]);
      if (parent && !parent.isVersioned && !isKnown) this.#join(node, { ...reference, parent, by }, node.reached);
    }
    return node;
  }

  declare(child: Node, parent: string, join: object, origin: Origin): void {
    this.#draft.set(
      [child.name === child.table.name ? 'tables' : 'aliases', child.name, 'joins', parent],
      join,
      origin,
    );
  }

  #addSecondSteps(child: Node, first: string, middle: Node): void {
    const { table } = middle;
    const add = (entity: Entity, path: string[], end: Node) =>
      child.routes.push({ entities: [first, entity.name], path, end });
    for (const entity of table.model.entities.filter(({ name }) => name !== first)) {
      for (const parent of this.#parentsBy(entity, table).filter((each) => each !== child.table)) {
        if (!parent.isVersioned) {
          const own = middle.routes.find(
            ({ entities, end }) => entities.join() === entity.name && end.table === parent,
          )?.end;
          const end = own ?? this.#join(middle, this.#link(table, entity, parent), child.reached);
          add(entity, [middle.name, end.name], end);
        } else if (child.time) {
          // The version is the one at the child's time, so it is the child that joins.
          const link = this.#link(table, entity, parent, (element) => table.value(element, identifier(middle.name)));
          const end = this.#join(child, link, child.reached);
          add(entity, [end.name], end);
        }
      }
    }
  }

  #tableOf(from: string): Table | undefined {
    return this.#tables.find(({ model }) => model.relation.from === from);
  }

  /** The other tables in which this entity finds at most one row. */
  #parentsBy({ name }: Entity, child: Table): Table[] {
    const identifies = (table: Table, { type }: Entity): boolean =>
      type === 'primary' || type === 'unique' || (type === 'natural' && table.isVersioned);
    return this.#tables.filter(
      (table) =>
        table.model.entities !== child.model.entities &&
        table.model.entities.some((each) => each.name === name && identifies(table, each)),
    );
  }

  /** Partitions that have the same name on both sides must match too. */
  #link(child: Table, entity: Entity, parent: Table, sqlOf = (element: Element): string => element.sql): Link {
    const pairs: [Element, Element][] = [
      [
        entity,
        certain(
          parent.model.entities.find(({ name }) => name === entity.name),
          entity.name,
        ),
      ],
    ];
    for (const own of child.model.dimensions.filter(({ isPartition }) => isPartition)) {
      const other = parent.model.dimensions.find(({ name, isPartition }) => isPartition && name === own.name);
      if (other) pairs.push([own, other]);
    }
    const what = `the join by ${entity.name} to ${parent.name}`;
    return {
      entry: entity.entry,
      what,
      isOneToOne: entity.type !== 'foreign',
      parent,
      by: pairs.map(([own]) => sqlOf(own)),
      to: pairs.map(([, other]) => parent.column(other)),
    };
  }

  /** `reached` is all that the table at the start of the path reaches so far. */
  #join(child: Node, link: Link, reached: Set<string>): Node {
    const { parent, by, to } = link;
    const own = this.nodes.get(parent);
    const isFree = own && !link.isOneToOne && ![...own.reached].some((name) => reached.has(name));
    const role = by[0]?.replace(/^.*\.|_id$/g, '').replace(/\W+/g, '_') ?? '';
    const node = isFree
      ? own
      : this.#node(parent, undefined, this.#names.take(`${child.name}_${parent.name}`, `${child.name}_${role}`));
    for (const name of node.reached) for (const set of [reached, child.reached]) set.add(name);
    child.parents.push(node);
    const join = {
      by: oneOrList(by),
      to: to.join() === parent.key.join() ? undefined : oneOrList(to),
      as_of: parent.isVersioned ? child.time?.sql : undefined,
    };
    this.declare(child, node.name, join, link);
    return node;
  }

  #node(table: Table, time: Dimension | undefined, alias: string | undefined): Node {
    if (alias) this.#draft.set(['aliases', alias], { of: table.name }, table.model);
    const name = alias ?? table.name;
    return { name, table, time, reached: new Set([name]), routes: [], parents: [] };
  }
}
