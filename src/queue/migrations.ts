import { randomUUID } from 'node:crypto';
import { sql } from 'kysely';
import { fromZero, type Migration, required } from '../db/migrate.js';
import {
  canExpire,
  inState,
  isEnded,
  isInLine,
  isOwed,
  isSuspect,
  isUnconfirmed,
  type Tables,
  unrouted,
} from './tables.js';

const readyOrder = ['queue', 'route', 'rank', 'runAt', 'seq'];

export const migrations: Migration[] = [
  {
    name: 'queue-1',
    breaking: true,
    steps: ({ builder, builder: { schema }, types, storedByKey, tuneForChurn, tuneForLargeValues }) => [
      schema
        .createTable('jobs')
        .addColumn('seq', types.sequence)
        .addColumn('id', types.idKey)
        .addColumn('queue', types.text, required)
        .addColumn('owner', types.text, required)
        .addColumn('state', types.text, required)
        .addColumn('rank', 'integer', required)
        .addColumn('runAt', types.integer, required)
        .addColumn('createdAt', types.integer, required)
        .addColumn('startedAt', types.integer)
        .addColumn('finishedAt', types.integer)
        .addColumn('attempt', 'integer', fromZero)
        .addColumn('token', 'integer', fromZero)
        .addColumn('failures', 'integer', fromZero)
        .addColumn('losses', 'integer', fromZero)
        .addColumn('holder', types.integer)
        .addColumn('claim', types.integer)
        .addColumn('deadline', types.integer)
        .addColumn('endless', 'integer')
        .addColumn('line', types.text)
        .addColumn('turn', 'integer')
        .addColumn('alias', types.text)
        .addColumn('awaiting', 'integer')
        .addColumn('awaited', 'integer')
        .addColumn('startBy', types.integer)
        .addColumn('route', types.integer, (column) => column.notNull().defaultTo(unrouted))
        .addColumn('outsideBytes', types.integer, required)
        .addColumn('origin', types.text)
        .addColumn('sender', types.integer)
        .addColumn('ticket', types.integer)
        .addColumn('round', 'integer')
        .addColumn('owed', 'integer')
        .addColumn('settings', types.text)
        .addColumn('progress', types.text)
        .addColumn('result', types.text)
        .addColumn('data', types.text),

      // A plain job is in just one of these at any time.
      schema.createIndex('jobsReady').on('jobs').columns(readyOrder).where(inState('waiting')),
      schema.createIndex('jobsDelayed').on('jobs').columns(['runAt', 'seq', 'queue']).where(inState('delayed')),
      schema.createIndex('jobsRunning').on('jobs').columns(['holder', 'deadline']).where(inState('running')),
      schema.createIndex('jobsEnded').on('jobs').columns(['queue', 'state', 'finishedAt', 'seq']).where(isEnded),
      schema.createIndex('jobsSuspect').on('jobs').columns(readyOrder).where(isSuspect),
      schema.createIndex('jobsBlocked').on('jobs').columns(['queue', 'runAt', 'seq']).where(inState('blocked')),
      schema.createIndex('jobsInLine').on('jobs').columns(['line', 'queue', 'turn', 'seq']).where(isInLine),
      schema.createIndex('jobsExpiring').on('jobs').column('startBy').where(canExpire),
      schema.createIndex('jobsDelayedOfQueue').on('jobs').columns(['queue', 'token', 'seq']).where(inState('delayed')),
      schema
        .createIndex('jobsAway')
        .on('jobs')
        .columns(['holder', 'claim', 'seq', 'queue'])
        .where(inState('forwarded')),
      schema.createIndex('jobsOwed').on('jobs').columns(['sender', 'owed', 'finishedAt', 'ticket']).where(isOwed),

      schema
        .createTable('jobValues')
        .addColumn('jobId', types.id, required)
        .addColumn('role', types.text, required)
        .addColumn('json', types.text)
        .addColumn('bytes', types.bytes)
        .addPrimaryKeyConstraint('jobValuesKey', ['jobId', 'role']),

      schema
        .createTable('jobFailures')
        .addColumn('jobId', types.id, required)
        .addColumn('number', 'integer', required)
        .addColumn('attempt', 'integer', required)
        .addColumn('at', types.integer, required)
        .addColumn('error', types.text, required)
        .addPrimaryKeyConstraint('jobFailuresKey', ['jobId', 'number']),

      schema
        .createTable('jobCounts')
        .addColumn('queue', types.text, required)
        .addColumn('state', types.text, required)
        .addColumn('count', types.integer, required)
        .addColumn('entered', types.integer, required)
        .addPrimaryKeyConstraint('jobCountsKey', ['queue', 'state']),

      schema
        .createTable('jobCountDeltas')
        .addColumn('seq', types.sequenceKey)
        .addColumn('queue', types.text, required)
        .addColumn('state', types.text, required)
        .addColumn('count', types.integer, required)
        .addColumn('entered', types.integer, required),

      schema
        .createTable('queues')
        .addColumn('name', types.text, (column) => column.primaryKey())
        .addColumn('settings', types.text, required)
        .addColumn('special', 'integer', fromZero),

      schema
        .createTable('lineNudges')
        .addColumn('seq', types.sequenceKey)
        .addColumn('queue', types.text, required)
        .addColumn('lines', types.text, required),
      schema.createIndex('lineNudgesOfQueue').on('lineNudges').columns(['queue', 'seq']),

      schema
        .createTable('followNudges')
        .addColumn('seq', types.sequenceKey)
        .addColumn('peer', types.integer, required)
        .addColumn('queue', types.text, required)
        .addColumn('lines', types.text, required),
      schema.createIndex('followNudgesOfPeer').on('followNudges').columns(['peer', 'queue', 'seq']),

      schema
        .createTable('jobReceipts')
        .addColumn('jobId', types.id, (column) => column.primaryKey())
        .addColumn('owner', types.text, required)
        .addColumn('round', 'integer', required)
        .addColumn('state', types.text, required)
        .addColumn('expiresAt', types.integer, required)
        .modifyEnd(storedByKey),
      schema.createIndex('jobReceiptsExpiry').on('jobReceipts').column('expiresAt'),

      schema.createTable('jobSalt').addColumn('salt', types.text, required),
      builder.$extendTables<Pick<Tables, 'jobSalt'>>().insertInto('jobSalt').values({ salt: randomUUID() }),

      schema
        .createTable('jobLogs')
        .addColumn('jobId', types.id, required)
        .addColumn('token', 'integer', required)
        .addColumn('number', 'integer', required)
        .addColumn('at', types.integer, required)
        .addColumn('text', types.text, required)
        .addPrimaryKeyConstraint('jobLogsKey', ['jobId', 'token', 'number']),

      schema
        .createTable('jobAliases')
        .addColumn('alias', types.text, (column) => column.primaryKey())
        .addColumn('jobId', types.id, required)
        .addColumn('windowMs', types.integer, required)
        .addColumn('expiresAt', types.integer)
        .modifyEnd(storedByKey),
      schema
        .createIndex('jobAliasesExpiry')
        .on('jobAliases')
        .column('expiresAt')
        .where(sql<boolean>`expires_at is not null`),

      schema
        .createTable('jobInputs')
        .addColumn('jobId', types.id, required)
        .addColumn('position', 'integer', required)
        .addColumn('inputId', types.id, required)
        .addColumn('pending', 'integer', required)
        .addPrimaryKeyConstraint('jobInputsKey', ['jobId', 'position'])
        .modifyEnd(storedByKey),
      schema.createIndex('jobInputsOfInput').on('jobInputs').columns(['inputId', 'pending']),

      schema.createTable('inputNudges').addColumn('seq', types.sequenceKey).addColumn('inputId', types.id, required),

      schema
        .createTable('rateMarks')
        .addColumn('meter', types.text, required)
        .addColumn('total', types.integer, required)
        .addColumn('count', types.integer, required)
        .addColumn('at', types.integer, required)
        .addColumn('expiresAt', types.integer, required)
        .addColumn('holder', types.integer)
        .addColumn('claim', types.integer)
        .addPrimaryKeyConstraint('rateMarksKey', ['meter', 'total'])
        .modifyEnd(storedByKey),
      schema.createIndex('rateMarksExpiry').on('rateMarks').column('expiresAt'),
      schema.createIndex('rateMarksUnconfirmed').on('rateMarks').column('holder').where(isUnconfirmed),

      schema
        .createTable('schedules')
        .addColumn('queue', types.text, required)
        .addColumn('name', types.text, required)
        .addColumn('owner', types.text, required)
        .addColumn('timing', types.text, required)
        .addColumn('job', types.text, required)
        .addColumn('nextAt', types.integer, required)
        .addColumn('lastJobId', types.id)
        .addColumn('json', types.text)
        .addColumn('bytes', types.bytes)
        .addPrimaryKeyConstraint('schedulesKey', ['queue', 'name']),
      schema.createIndex('schedulesDue').on('schedules').column('nextAt'),

      schema
        .createTable('watchers')
        .addColumn('id', types.integer, (column) => column.primaryKey())
        .addColumn('queue', types.text, required)
        .addColumn('owner', types.text, required),
      schema.createIndex('watchersOfQueue').on('watchers').column('queue'),

      schema
        .createTable('jobEvents')
        .addColumn('seq', types.lastingSequenceKey)
        .addColumn('watcher', types.integer, required)
        .addColumn('type', types.text, required)
        .addColumn('at', types.integer, required)
        .addColumn('ids', types.text, required),
      schema.createIndex('jobEventsOfWatcher').on('jobEvents').columns(['watcher', 'seq']),

      ...[
        'jobs',
        'jobValues',
        'jobCountDeltas',
        'lineNudges',
        'followNudges',
        'jobAliases',
        'jobInputs',
        'rateMarks',
        'jobEvents',
      ].flatMap(tuneForChurn),
      ...tuneForLargeValues('jobValues', ['json', 'bytes']),
    ],
  },
];
