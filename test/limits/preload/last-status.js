// A command's peak size can be read only while it runs, so it leaves its last status in the working folder.
import { readFileSync, writeFileSync } from 'node:fs';

process.on('exit', () => writeFileSync('last-status', readFileSync('/proc/self/status')));
