import { Fragment, type ReactNode } from 'react';
import { addressOf } from '../shell/route.ts';

interface PageHeadProps {
  page: string;
  title: string;
  tabs: readonly { readonly name: string; readonly title: string; readonly alerts?: number }[];
  current: string;
  children?: ReactNode;
}

/** A page's title, the tabs between its parts, and its actions. */
export function PageHead({ page, title, tabs, current, children }: PageHeadProps): ReactNode {
  return (
    <div className="page-head">
      <h1>{title}</h1>
      <nav aria-label={title}>
        {tabs.map(({ name, title: tabTitle, alerts = 0 }) => (
          <a key={name} href={addressOf(page, { tab: name })} aria-current={name === current ? 'page' : undefined}>
            {tabTitle}
            {alerts > 0 && <span className="badge danger">{alerts}</span>}
          </a>
        ))}
      </nav>
      <span className="spacer" />
      {children}
    </div>
  );
}

/** Named values, without those that are empty. */
export function Facts({ facts }: { facts: Readonly<Record<string, ReactNode>> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt className="eyebrow">{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** Names as links, in a line. With no names it is nothing, so that `Facts` leaves it out. */
export function linksTo(names: readonly string[], addressFor: (name: string) => string, separator = ', '): ReactNode {
  if (names.length === 0) return null;
  return names.map((name, index) => (
    <Fragment key={name}>
      {index > 0 && separator}
      <a className="link" href={addressFor(name)}>
        {name}
      </a>
    </Fragment>
  ));
}
