import { parquetMetadataAsync, parquetReadObjects } from 'hyparquet';

/** For each column of bytes, its type and its values in some rows. A decimal is given as the integer that is stored. */
export async function readDecimals(file, places: number[]) {
  const metadata = await parquetMetadataAsync(file);
  const columns = metadata.schema.filter(({ type }) => type?.endsWith('BYTE_ARRAY'));
  // The reader would turn decimals into doubles.
  const schema = metadata.schema.map((element) => ({ ...element, converted_type: undefined, logical_type: undefined }));
  const rows = await parquetReadObjects({ file, metadata: { ...metadata, schema }, utf8: false });
  return Object.fromEntries(
    columns.map(({ name, converted_type, precision, scale }) => {
      const values = places.map((place) => Buffer.from(rows[place][name]));
      if (converted_type !== 'DECIMAL') return [name, [converted_type, ...values.map(String)]];
      const integers = values.map((bytes) => BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`)));
      return [name, [`DECIMAL(${precision}, ${scale})`, ...integers]];
    }),
  );
}
