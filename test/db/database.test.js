import { join } from 'node:path';
import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../dist/db/connect.js';
import { migrate } from '../../dist/db/migrate.js';
import { rawStatement, statementsOn } from '../../dist/db/statement.js';
import { resolveOpen } from '../../dist/open-options.js';
import { failure, range } from '../support/helpers.js';
import { onEachDatabase, temporaryFolder } from '../support/targets.js';

const surroundings = { busyTimeoutMs: 5000, report() {} };
const { statement } = statementsOn();
const insertNote = statement((db, $) => db.insertInto('notes').values({ text: $.text }));
const selectNotes = statement((db) => db.selectFrom('notes').select('text').orderBy('text'));

const notesTable = {
  name: 'notes',
  breaking: true,
  steps: ({ builder, types }) => [builder.schema.createTable('notes').addColumn('text', types.text)],
};

async function openDatabase(place, migrations = [notesTable]) {
  const db = await connect(resolveOpen(place.url, place.options).engine.target, surroundings);
  onTestFinished(() => db.close());
  await migrate(db, migrations, true);
  return db;
}

const notesIn = async (db) => (await db.read((tx) => tx.all(selectNotes, {}))).map(({ text }) => text);

onEachDatabase((newPlace) => {
  test('writes made in one turn share a transaction', async () => {
    const db = await openDatabase(newPlace());
    const transactions = await Promise.all(range(50).map(() => db.write((tx) => tx)));
    expect(new Set(transactions).size).toBe(1);
  });

  test('two lengthy writes take a lane each, if the database has more than one', async () => {
    const place = newPlace();
    const db = await openDatabase(place);
    const transactions = await Promise.all(range(2).map(() => db.writeLengthy((tx) => tx)));
    expect(new Set(transactions).size).toBe(place.url.startsWith('postgres') ? 2 : 1);
  });

  test('sorted rows come in their order, and only those within the limit', async () => {
    const db = await openDatabase(newPlace());
    await db.write((tx) => [...'caebd'].map((text) => tx.run(insertNote, { text })));
    const selectLast = statement((db) => db.selectFrom('notes').select('text').orderBy('text', 'desc').limit(2));
    expect(await db.read((tx) => tx.all(selectLast, {}))).toEqual([{ text: 'e' }, { text: 'd' }]);
  });

  test('a rule that throws fails alone, and has written nothing', async () => {
    const db = await openDatabase(newPlace());
    const write = (text) =>
      db.write((tx) => {
        tx.run(insertNote, { text });
        if (text === 'c') throw new Error('refused');
      });
    const results = await Promise.allSettled([...'abcde'].map(write));
    expect(results.map(({ status }) => status[0]).join('')).toBe('ffrff');
    expect(await notesIn(db)).toEqual([...'abde']);
  });

  test('reads made in one turn share a transaction, and one that fails does so alone', async () => {
    const db = await openDatabase(newPlace());
    await db.write((tx) => tx.run(insertNote, { text: 'a' }));
    expect(new Set(await Promise.all(range(20).map(() => db.read((tx) => tx)))).size).toBe(1);

    const selectAbsent = statement((db) => db.selectFrom('absent').selectAll());
    const [before, broken, thrown, after] = await Promise.allSettled([
      notesIn(db),
      db.read((tx) => tx.all(selectAbsent, {})),
      db.read(() => expect.unreachable('thrown')),
      notesIn(db),
    ]);
    expect([before.value, after.value]).toEqual([['a'], ['a']]);
    expect([broken.reason.message, thrown.reason.message]).toEqual([
      expect.stringMatching(/absent/),
      expect.stringMatching(/thrown/),
    ]);
  });

  test('a read never sees an open write', async () => {
    const db = await openDatabase(newPlace());
    let reading;
    const writing = db.write(async (tx) => {
      await tx.all(insertNote, { text: 'uncommitted' });
      reading = notesIn(db);
      await new Promise((resolve) => setTimeout(resolve, 50));
      throw new Error('rolled back');
    });
    await expect(writing).rejects.toThrow('rolled back');
    expect(await reading).toEqual([]);
  });

  test('text sorts bytewise', async () => {
    const db = await openDatabase(newPlace());
    await Promise.all(['é', 'a', 'Z', '_'].map((text) => db.write((tx) => tx.run(insertNote, { text }))));
    expect(await notesIn(db)).toEqual(['Z', '_', 'a', 'é']);
  });

  test('many processes can migrate at once', async () => {
    const place = newPlace();
    const queues = await Promise.all(range(4).map(() => place.queue()));
    await Promise.all(queues.map((queue) => queue.add(1)));
    expect((await queues[0].counts()).waiting).toBe(4);
  });

  test('a migration that fails leaves nothing behind', async () => {
    const place = newPlace();
    const broken = { name: 'broken', breaking: false, steps: () => [sql`nonsense`] };
    await expect(openDatabase(place, [notesTable, broken])).rejects.toEqual(failure('STORAGE_FAILED'));
    expect(await notesIn(await openDatabase(place))).toEqual([]);
  });

  test('only a breaking migration makes older code refuse the database', async () => {
    const place = newPlace();
    await place.open();
    const raw = await place.connect();
    await raw("insert into migrations values ('a-later-index', 0, 0)");
    await (await place.queue()).add(1);

    await raw("insert into migrations values ('a-later-format', 1, 0)");
    await expect(place.open()).rejects.toEqual(failure('INCOMPATIBLE_DATABASE', /newer version.*a-later-format/));
  });

  test('with migrate: false, missing tables are an error', async () => {
    const place = newPlace();
    await expect(place.open({ migrate: false })).rejects.toEqual(failure('INCOMPATIBLE_DATABASE', /migrate: true/));
    await place.open();
    await (await place.queue({ migrate: false })).add(1);
  });
});

test('a second SQLite file can have settings of its own', async () => {
  const file = join(temporaryFolder(), 'second.db');
  const db = await connect({ kind: 'sqlite', file, create: true, pragmas: ['secure_delete = on'] }, surroundings);
  const settings = rawStatement(() => sql`select * from pragma_secure_delete, pragma_synchronous`);
  expect(await db.read((tx) => tx.first(settings, {}))).toEqual({ secureDelete: 1, synchronous: 2 });
  await db.close();
});
