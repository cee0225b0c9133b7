// A clock that runs as usual, and on SIGUSR2 jumps by the milliseconds in the file `jump`, which it then removes.
import { readFileSync, rmSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { install } from '@sinonjs/fake-timers';

const toFake = ['Date', 'performance', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'];
const clock = install({ now: Date.now(), toFake, shouldAdvanceTime: true, shouldClearNativeTimers: true });
// What makes it run must not keep the process from ending.
clock.attachedInterval.unref();
syncBuiltinESMExports();

process.on('SIGUSR2', () => {
  clock.jump(Number(readFileSync('jump', 'utf8')));
  rmSync('jump');
});
