// The long version. FAULT_SEED picks the moments, and FAULT_SECONDS says how long faults go on.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { afterFile, eventually, scratchFolder } from '../support/index.ts';
import { createSite, type Site } from './site.ts';
import { seeded, startTraffic } from './traffic.ts';

const SEED = Number(process.env.FAULT_SEED ?? 1);
const SECONDS = Number(process.env.FAULT_SECONDS ?? 30);

async function stopServers(site: Site) {
  await Promise.all([...site.servers].map(site.kill));
}

test(
  'kills, cuts and crashes at random moments',
  async () => {
    const site = await createSite();
    const traffic = startTraffic(site);
    const deadline = Date.now() + SECONDS * 1000;
    const counts = { serving: 0, starting: 0, commands: 0, cuts: 0, crashes: 0 };

    async function killServers(random: () => number) {
      while (Date.now() < deadline) {
        const server = site.startServer();
        // One that starts while Postgres is away exits, for its supervisor to start again.
        const ready = server.ready.catch((error) => expect(error.message).not.toMatch(/\n\s+at /));
        await (random() < 0.8 ? ready : Promise.race([ready, sleep(500 + random() * 2000)]));
        if (server.client) await sleep(100 + random() * 900);
        if (server.client) expect(server.child.exitCode === null || server.output()).toBe(true);
        if (server.child.exitCode === null) counts[server.client ? 'serving' : 'starting']++;
        await site.kill(server);
      }
    }

    async function disturb(random: () => number) {
      for (await sleep(5000); Date.now() < deadline; await sleep(random() * 6000)) {
        site.restock();
        const choice = random();
        if (choice < 0.5) {
          const run = site.start(choice < 0.3 ? 'replay payments' : 'build --full-refresh');
          await sleep(800 + random() * 2500);
          if (run.child.exitCode === null) counts.commands++;
          await site.kill(run);
        } else if (choice < 0.85) {
          site.cutConnections();
          counts.cuts++;
        } else {
          site.cluster.stop('immediate');
          site.cluster.start();
          counts.crashes++;
        }
      }
    }

    await Promise.all(
      [killServers, killServers, killServers, disturb].map((job, index) => job(seeded(SEED * 4 + index))),
    );
    await site.startServer().ready;
    await traffic.audit();
    await stopServers(site);
    process.stderr.write(`${JSON.stringify({ seed: SEED, ...counts, ...traffic.figures })}\n`);
  },
  (SECONDS + 120) * 1000,
);

test('a full disk (mounting one needs root)', async () => {
  const disk = scratchFolder();
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=96m', 'tmpfs', disk]);
  afterFile(() => execFileSync('umount', ['--lazy', disk]));
  chmodSync(disk, 0o777);
  const site = await createSite();
  const data = join(site.cluster.folder, 'data');
  site.cluster.stop();
  execFileSync('mv', [data, disk]);
  symlinkSync(join(disk, 'data'), data);
  site.cluster.start();
  const traffic = startTraffic(site);
  await site.startServer().ready;
  await traffic.flows();

  const ballast = join(disk, 'ballast');
  expect(() => writeFileSync(ballast, Buffer.alloc(96 << 20))).toThrow(/ENOSPC/);
  site.restock();
  await eventually(() => expect(traffic.figures.resent).toBeGreaterThan(50), 40);
  rmSync(ballast);
  // Postgres stops if it cannot write its log.
  if (!existsSync(join(data, 'postmaster.pid'))) site.cluster.start();
  await traffic.audit();
  await stopServers(site);
  process.stderr.write(`${JSON.stringify(traffic.figures)}\n`);
}, 120_000);
