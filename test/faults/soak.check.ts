// The long version. FAULT_SEED picks the moments, and FAULT_KILLS says how often a server is killed.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { afterFile, eventually, scratchFolder } from '../support/index.ts';
import { createSite } from './site.ts';
import { HEAVY, seeded, startTraffic } from './traffic.ts';

const SEED = Number(process.env.FAULT_SEED ?? 1);
const KILLS = Number(process.env.FAULT_KILLS ?? 20);

test(
  'kills, cuts and crashes at random moments',
  async () => {
    const site = await createSite();
    const traffic = startTraffic(site, HEAVY);
    const startedAt = Date.now();
    const counts = { serving: 0, starting: 0, writing: 0, commands: 0, cuts: 0, crashes: 0 };
    const goesOn = () => counts.serving + counts.starting < KILLS;

    /** Waits a moment for this role to have written what it has not committed. */
    async function caughtWriting(role: string) {
      const writing = () => site.sql`select from pg_stat_activity where usename = ${role} and backend_xid is not null`;
      return eventually(async () => expect(await writing()).not.toHaveLength(0), 1).then(
        () => true,
        () => false,
      );
    }

    async function killServers(random: () => number, slot: number) {
      const role = `server_${slot}`;
      await site.sql`create role ${site.sql(role)} login superuser`;
      while (goesOn()) {
        const server = site.startServer({ DATABASE_URL: `postgres://${role}@${site.relay.address}/postgres` });
        // One that starts while Postgres is away exits, for its supervisor to start again.
        const ready = server.ready.catch((error) => expect(error.message).not.toMatch(/\n\s+at /));
        await (random() < 0.8 ? ready : Promise.race([ready, sleep(500 + random() * 2000)]));
        if (server.client) await sleep(100 + random() * 4000);
        if (server.client && (await caughtWriting(role))) counts.writing++;
        if (server.client) expect(server.child.exitCode === null || server.output()).toBe(true);
        if (server.child.exitCode === null) counts[server.client ? 'serving' : 'starting']++;
        await site.kill(server);
      }
    }

    async function disturb(random: () => number) {
      for (await sleep(5000); goesOn(); await sleep(random() * 6000)) {
        site.restock();
        const choice = random();
        if (choice < 0.5) {
          const run = site.start(choice < 0.3 ? 'replay payments' : 'build --full-refresh');
          await sleep(800 + random() * 2500);
          if (run.child.exitCode === null) counts.commands++;
          await site.kill(run);
        } else if (choice < 0.85) {
          site.relay.cut();
          counts.cuts++;
        } else {
          site.cluster.stop('immediate');
          site.cluster.start();
          counts.crashes++;
        }
      }
    }

    await Promise.all(
      [killServers, killServers, killServers, disturb].map((job, index) => job(seeded(SEED * 4 + index), index)),
    );
    await site.startServer().ready;
    await traffic.audit();
    await site.killServers();
    const [{ undone }] = await site.sql`select count(*)::int as undone
      from generate_series(3, pg_current_xact_id()::text::bigint) id where pg_xact_status(id::text::xid8) = 'aborted'`;
    const { events, resent, cutOff, answers, refused } = traffic.figures;
    process.stderr.write(`
Seed ${SEED}, ${Math.round((Date.now() - startedAt) / 1000)} seconds
  ${counts.serving + counts.starting} kills of a server: ${counts.serving} while it served (${counts.writing} just after it was seen writing), and ${counts.starting} while it started
  ${counts.commands} kills of a command, ${counts.crashes} crashes of Postgres, ${counts.cuts} cuts of every connection
  ${cutOff} deliveries cut off, and ${undone} transactions or savepoints undone after they had written
  ${events} events acknowledged and each stored once; ${resent} deliveries sent again
  ${answers} answers checked, none partial or stale; ${refused} queries refused or cut off
`);
  },
  (KILLS * 15 + 180) * 1000,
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
  await site.killServers();
}, 120_000);
