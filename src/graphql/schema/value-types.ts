import { type DataType, servedType, type TypeKind } from '../../query/data-type.ts';

interface TypeNames {
  /** The scalar that it is served as. */
  readonly scalar: string;
  /** Its member of the ValueType enum. */
  readonly valueType: string;
}

const BY_KIND: Partial<Record<TypeKind, TypeNames>> = {
  integer: { scalar: 'Int', valueType: 'INT' },
  bigint: { scalar: 'BigInt', valueType: 'BIGINT' },
  decimal: { scalar: 'Decimal', valueType: 'DECIMAL' },
  float: { scalar: 'Float', valueType: 'FLOAT' },
  boolean: { scalar: 'Boolean', valueType: 'BOOLEAN' },
  text: { scalar: 'String', valueType: 'TEXT' },
  date: { scalar: 'Time', valueType: 'DATE' },
  timestamp: { scalar: 'Time', valueType: 'TIMESTAMP' },
  timestamptz: { scalar: 'Time', valueType: 'TIMESTAMPTZ' },
  json: { scalar: 'JSON', valueType: 'JSON' },
};

export function typeNames(type: DataType): TypeNames {
  return BY_KIND[servedType(type).kind] ?? { scalar: 'String', valueType: 'OTHER' };
}
