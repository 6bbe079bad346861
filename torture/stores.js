// Where a node keeps its data. Each store can say how large it is.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import pg from 'pg';
import { startPostgres } from '../test/support/postgres-server.js';
import { startS3 } from '../test/support/s3-server.js';
import { layWire } from './wire.js';

/** A receipt for each forwarded job is kept for 30 days, whatever the queue's `keep`. So they are weighed apart. */
const receipts = 'job_receipts';

export function folderStore(disk) {
  const url = join(disk.path, 'data');
  function weigh() {
    const db = new Database(join(url, 'waybill.db'), { readonly: true });
    try {
      const parts = 'select name from sqlite_schema where tbl_name = ?';
      const query = `select total(pgsize) from dbstat where aggregate = true and name in (${parts})`;
      const receiptBytes = db.prepare(query).pluck().get(receipts);
      return { bytes: disk.usedBytes() - receiptBytes, receiptBytes };
    } finally {
      db.close();
    }
  }
  return { disk, url, options: {}, wires: {}, weigh };
}

export async function postgresStore(disk, atEnd) {
  const [postgres, s3] = await Promise.all([
    startPostgres({ max_wal_size: '256MB', autovacuum_naptime: '5s' }, disk.path).then((server) => {
      atEnd(server.remove);
      return server;
    }),
    startS3().then((server) => {
      atEnd(server.remove);
      return server;
    }),
  ]);
  const wires = { 'worker to database': await layWire(() => postgres.port), 'hub to S3': await layWire(() => s3.port) };
  for (const wire of Object.values(wires)) atEnd(wire.close);

  async function query(text) {
    const client = new pg.Client({ connectionString: postgres.url, connectionTimeoutMillis: 2000 });
    await client.on('error', () => {}).connect();
    return (await client.query(text).finally(() => client.end())).rows[0];
  }

  /** The server may be recovering by itself, or may have given up. */
  async function revive() {
    for (; ; await sleep(100)) {
      const error = await query('select 1').then(
        () => undefined,
        (thrown) => thrown,
      );
      if (!error) return;
      if (error.code === 'ECONNREFUSED') await postgres.start().catch(() => {});
    }
  }

  /** PostgreSQL's log is left out, since only `max_wal_size` decides its size. */
  async function weigh() {
    const sizes = await query(
      `select pg_database_size('postgres') as all, pg_total_relation_size('waybill.${receipts}') as receipts`,
    );
    let bytes = sizes.all - sizes.receipts;
    for (let page = { IsTruncated: true }; page.IsTruncated;) {
      page = await s3.client.listObjectsV2({ Bucket: 'test', ContinuationToken: page.NextContinuationToken });
      for (const { Size } of page.Contents ?? []) bytes += Size;
    }
    return { bytes, receiptBytes: Number(sizes.receipts) };
  }

  const endpoint = `http://127.0.0.1:${wires['hub to S3'].port}`;
  return {
    ...{ disk, postgres, wires, revive, weigh },
    url: postgres.url,
    wiredUrl: postgres.url.replace(postgres.port, wires['worker to database'].port),
    options: { blobs: 's3://test/packs', s3: { ...s3.settings, endpoint } },
  };
}
