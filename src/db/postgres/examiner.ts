import { type RawBuilder, sql } from 'kysely';
import { orElse, problem, warning } from '../../support/findings.js';
import type { BulkSession } from '../bulk.js';
import type { PostgresTarget } from '../connect.js';
import type { Examiner } from '../examiner.js';
import { rawStatement } from '../statement.js';

type Facts = Record<'fsync' | 'fullPageWrites' | 'syncsCommits' | 'autovacuum' | 'standby' | 'mayLag', boolean>;

/** Our own transaction has turned `synchronous_commit` on, so it is the session's default that is read. */
const selectFacts = sql<Facts>`
  select
    current_setting('fsync')::boolean as fsync,
    current_setting('full_page_writes')::boolean as full_page_writes,
    current_setting('autovacuum')::boolean as autovacuum,
    reset_val <> 'off' as syncs_commits,
    pg_is_in_recovery() as standby,
    exists (select from pg_stat_replication)
      and (current_setting('synchronous_standby_names') = '' or reset_val in ('local', 'remote_write')) as may_lag
  from pg_settings where name = 'synchronous_commit'`;

const turnOn = (setting: string) =>
  `As a superuser, run \`alter system set ${setting} = on\` and \`select pg_reload_conf()\`.`;

export function postgresExaminer({ schema }: PostgresTarget, session: BulkSession): Examiner {
  const all = <Row>(query: RawBuilder<Row>) => {
    const statement = rawStatement(() => query);
    return session.read((tx) => tx.all(statement, {}));
  };
  const namesWhere = async (condition: RawBuilder<unknown>) => {
    const rows = await all(sql<{ relname: string }>`
      select relname from pg_class left join pg_index on indexrelid = pg_class.oid
      where relnamespace = (select oid from pg_namespace where nspname = ${schema}) and ${condition}`);
    return rows.map(({ relname }) => relname);
  };

  return {
    indexes: () => namesWhere(sql`indisvalid`),

    async findDamage(tables) {
      // Reading every value fails on a page that is missing, or that doesn't match its checksum.
      for (const { name } of tables) await all(sql`select sum(length(each::text)) from ${sql.id(schema, name)} each`);
      const [stats] = await all(sql<{ failures: number | null }>`
        select checksum_failures as failures from pg_stat_database where datname = current_database()`);
      return stats?.failures ? [`PostgreSQL has met ${stats.failures} pages that don't match their checksums`] : [];
    },

    async judgeSettings() {
      const [facts] = (await all(selectFacts)) as [Facts];
      const unlogged = await namesWhere(sql`relkind = 'r' and relpersistence = 'u'`);
      return orElse(
        [
          !facts.fsync &&
            problem('PostgreSQL has fsync off, so a power cut can lose or corrupt anything.', turnOn('fsync')),
          !facts.fullPageWrites &&
            warning(
              'PostgreSQL has full_page_writes off, so a power cut can corrupt it, unless its storage never tears a page.',
              turnOn('full_page_writes'),
            ),
          !facts.syncsCommits &&
            warning(
              'PostgreSQL has synchronous_commit off. Waybill turns it on for itself, but a crash can lose a job added with `tx`.',
              `${turnOn('synchronous_commit')} It may also be set for the role or the database.`,
            ),
          !facts.autovacuum &&
            warning('PostgreSQL has autovacuum off, so queues get ever slower and larger.', turnOn('autovacuum')),
          facts.standby && problem('This is a standby, which takes no writes.', "Use the primary's address."),
          facts.mayLag &&
            warning(
              "Commits don't wait until a standby has them on disk, so a failover can lose what was acknowledged.",
              'Name the standbys in synchronous_standby_names, and set synchronous_commit to on.',
            ),
          ...unlogged.map((table) =>
            problem(
              `The table ${table} is unlogged, so a crash empties it.`,
              `Run \`alter table ${schema}.${table} set logged\`.`,
            ),
          ),
        ],
        'PostgreSQL syncs its commits, and vacuums.',
      );
    },
  };
}
