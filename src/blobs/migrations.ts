import type { ColumnDefinitionBuilder } from 'kysely';
import { type Migration, required } from '../db/migrate.js';
import { isCondemned, isLent, isSmall, isSparse, isUnstored } from './tables.js';

const key = (column: ColumnDefinitionBuilder) => column.primaryKey();

export const migrations: Migration[] = [
  {
    name: 'blobs-1',
    // Code that deleted jobs without their references would keep their files for good.
    breaking: true,
    steps: ({ builder: { schema }, types, storedByKey, tuneForChurn }) => [
      schema
        .createTable('blobs')
        .addColumn('seq', types.lastingSequenceKey)
        .addColumn('id', types.text, (column) => column.unique())
        .addColumn('size', types.integer)
        .addColumn('createdAt', types.integer, required)
        .addColumn('accessedAt', types.integer),
      schema.createIndex('blobsCondemned').on('blobs').column('seq').where(isCondemned),

      schema
        .createTable('blobRecipes')
        .addColumn('blob', types.integer, required)
        .addColumn('offset', types.integer, required)
        .addColumn('size', types.integer, required)
        .addColumn('recipe', types.bytes, required)
        .addPrimaryKeyConstraint('blobRecipesKey', ['blob', 'offset']),

      schema
        .createTable('blobHoldings')
        .addColumn('chunk', types.text, required)
        .addColumn('blob', types.integer, required)
        .addColumn('offset', types.integer, required)
        .addPrimaryKeyConstraint('blobHoldingsKey', ['chunk', 'blob'])
        .modifyEnd(storedByKey),

      schema
        .createTable('blobWants')
        .addColumn('blob', types.integer, required)
        .addColumn('chunk', types.text, required)
        .addColumn('offset', types.integer, required)
        .addPrimaryKeyConstraint('blobWantsKey', ['blob', 'chunk'])
        .modifyEnd(storedByKey),

      schema
        .createTable('blobRefs')
        .addColumn('holder', types.text, required)
        .addColumn('name', types.text, required)
        .addColumn('audience', types.text, required)
        .addColumn('blob', types.integer, required)
        .addColumn('at', types.integer, required)
        .addColumn('expiresAt', types.integer)
        .addPrimaryKeyConstraint('blobRefsKey', ['holder', 'name', 'audience'])
        .modifyEnd(storedByKey),
      schema.createIndex('blobRefsOfBlob').on('blobRefs').columns(['blob', 'audience']),
      schema.createIndex('blobRefsExpiry').on('blobRefs').column('expiresAt').where(isLent),

      schema
        .createTable('blobNames')
        .addColumn('id', types.text, key)
        .addColumn('blob', types.integer, required)
        .modifyEnd(storedByKey),
      schema.createIndex('blobNamesOfBlob').on('blobNames').column('blob'),

      schema.createTable('blobNudges').addColumn('seq', types.sequenceKey).addColumn('blob', types.integer, required),

      schema
        .createTable('chunks')
        .addColumn('id', types.text, key)
        .addColumn('size', 'integer', required)
        .addColumn('codec', 'integer', required)
        .addColumn('pack', types.id, required)
        .addColumn('start', 'integer', required)
        .addColumn('length', 'integer', required)
        .addColumn('crc', types.integer, required)
        .addColumn('seal', types.text)
        .addColumn('damaged', 'integer', required)
        .modifyEnd(storedByKey),
      schema.createIndex('chunksOfPack').on('chunks').column('pack'),

      schema
        .createTable('packs')
        .addColumn('id', types.id, key)
        .addColumn('state', types.text, required)
        .addColumn('bytes', 'integer', required)
        .addColumn('chunks', 'integer', required)
        .addColumn('live', 'integer', required)
        .addColumn('restUntil', types.integer, required)
        .modifyEnd(storedByKey),
      schema.createIndex('packsUnstored').on('packs').column('restUntil').where(isUnstored),
      schema.createIndex('packsSparse').on('packs').column('restUntil').where(isSparse),
      schema.createIndex('packsSmall').on('packs').column('restUntil').where(isSmall),

      schema.createTable('packHolds').addColumn('id', types.id, key).addColumn('until', types.integer, required),

      schema
        .createTable('blobStore')
        .addColumn('one', 'integer', key)
        .addColumn('marker', types.text, required)
        .addColumn('beside', 'integer', required),

      ...['blobHoldings', 'blobWants', 'blobRefs', 'blobNudges', 'packs'].flatMap(tuneForChurn),
    ],
  },
];
