// A step of the build: writes the JSON Schema that editors use for model files.
import { writeFileSync } from 'node:fs';
import { fileJsonSchema } from '../model/schema/file.ts';
import { JSON_SCHEMA_PATH } from './init/write.ts';

writeFileSync(JSON_SCHEMA_PATH, `${JSON.stringify(fileJsonSchema())}\n`);
