import { sql } from 'kysely';
import type { Migration } from '../db/migrate.js';
import { canExpire, inState, isEnded, isInLine, isRetrying, isSuspect, isUnconfirmed, unrouted } from './tables.js';

const readyOrder = ['queue', 'route', 'rank', 'runAt', 'seq'];

export const migrations: Migration[] = [
  {
    name: 'queue-1',
    breaking: true,
    steps: ({ builder: { schema }, types, storedByKey, tuneForChurn, tuneForLargeValues }) => [
      schema
        .createTable('jobs')
        .addColumn('seq', types.sequence)
        .addColumn('id', types.idKey)
        .addColumn('queue', types.text, (column) => column.notNull())
        .addColumn('owner', types.text, (column) => column.notNull())
        .addColumn('state', types.text, (column) => column.notNull())
        .addColumn('rank', 'integer', (column) => column.notNull())
        .addColumn('runAt', types.integer, (column) => column.notNull())
        .addColumn('createdAt', types.integer, (column) => column.notNull())
        .addColumn('startedAt', types.integer)
        .addColumn('finishedAt', types.integer)
        .addColumn('attempt', 'integer', (column) => column.notNull().defaultTo(0))
        .addColumn('token', 'integer', (column) => column.notNull().defaultTo(0))
        .addColumn('failures', 'integer', (column) => column.notNull().defaultTo(0))
        .addColumn('losses', 'integer', (column) => column.notNull().defaultTo(0))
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
        .addColumn('outsideBytes', types.integer, (column) => column.notNull())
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
      schema.createIndex('jobsInLine').on('jobs').columns(['queue', 'line', 'turn', 'seq']).where(isInLine),
      schema.createIndex('jobsExpiring').on('jobs').column('startBy').where(canExpire),
      schema.createIndex('jobsRetrying').on('jobs').column('queue').where(isRetrying),

      schema
        .createTable('jobValues')
        .addColumn('jobId', types.id, (column) => column.notNull())
        .addColumn('role', types.text, (column) => column.notNull())
        .addColumn('json', types.text)
        .addColumn('bytes', types.bytes)
        .addPrimaryKeyConstraint('jobValuesKey', ['jobId', 'role']),

      schema
        .createTable('jobFailures')
        .addColumn('jobId', types.id, (column) => column.notNull())
        .addColumn('number', 'integer', (column) => column.notNull())
        .addColumn('attempt', 'integer', (column) => column.notNull())
        .addColumn('at', types.integer, (column) => column.notNull())
        .addColumn('error', types.text, (column) => column.notNull())
        .addPrimaryKeyConstraint('jobFailuresKey', ['jobId', 'number']),

      schema
        .createTable('jobCounts')
        .addColumn('queue', types.text, (column) => column.notNull())
        .addColumn('state', types.text, (column) => column.notNull())
        .addColumn('count', types.integer, (column) => column.notNull())
        .addColumn('entered', types.integer, (column) => column.notNull())
        .addPrimaryKeyConstraint('jobCountsKey', ['queue', 'state']),

      schema
        .createTable('jobCountDeltas')
        .addColumn('seq', types.sequenceKey)
        .addColumn('queue', types.text, (column) => column.notNull())
        .addColumn('state', types.text, (column) => column.notNull())
        .addColumn('count', types.integer, (column) => column.notNull())
        .addColumn('entered', types.integer, (column) => column.notNull()),

      schema
        .createTable('queues')
        .addColumn('name', types.text, (column) => column.primaryKey())
        .addColumn('settings', types.text, (column) => column.notNull())
        .addColumn('special', 'integer', (column) => column.notNull().defaultTo(0)),

      schema
        .createTable('lineNudges')
        .addColumn('seq', types.sequenceKey)
        .addColumn('queue', types.text, (column) => column.notNull())
        .addColumn('lines', types.text, (column) => column.notNull()),
      schema.createIndex('lineNudgesOfQueue').on('lineNudges').columns(['queue', 'seq']),

      schema
        .createTable('jobLogs')
        .addColumn('jobId', types.id, (column) => column.notNull())
        .addColumn('token', 'integer', (column) => column.notNull())
        .addColumn('number', 'integer', (column) => column.notNull())
        .addColumn('at', types.integer, (column) => column.notNull())
        .addColumn('text', types.text, (column) => column.notNull())
        .addPrimaryKeyConstraint('jobLogsKey', ['jobId', 'token', 'number']),

      schema
        .createTable('jobAliases')
        .addColumn('alias', types.text, (column) => column.primaryKey())
        .addColumn('jobId', types.id, (column) => column.notNull())
        .addColumn('windowMs', types.integer, (column) => column.notNull())
        .addColumn('expiresAt', types.integer)
        .modifyEnd(storedByKey),
      schema
        .createIndex('jobAliasesExpiry')
        .on('jobAliases')
        .column('expiresAt')
        .where(sql<boolean>`expires_at is not null`),

      schema
        .createTable('jobInputs')
        .addColumn('jobId', types.id, (column) => column.notNull())
        .addColumn('position', 'integer', (column) => column.notNull())
        .addColumn('inputId', types.id, (column) => column.notNull())
        .addColumn('pending', 'integer', (column) => column.notNull())
        .addPrimaryKeyConstraint('jobInputsKey', ['jobId', 'position'])
        .modifyEnd(storedByKey),
      schema.createIndex('jobInputsOfInput').on('jobInputs').columns(['inputId', 'pending']),

      schema
        .createTable('inputNudges')
        .addColumn('seq', types.sequenceKey)
        .addColumn('inputId', types.id, (column) => column.notNull()),

      schema
        .createTable('rateMarks')
        .addColumn('meter', types.text, (column) => column.notNull())
        .addColumn('total', types.integer, (column) => column.notNull())
        .addColumn('count', types.integer, (column) => column.notNull())
        .addColumn('at', types.integer, (column) => column.notNull())
        .addColumn('expiresAt', types.integer, (column) => column.notNull())
        .addColumn('holder', types.integer)
        .addColumn('claim', types.integer)
        .addPrimaryKeyConstraint('rateMarksKey', ['meter', 'total'])
        .modifyEnd(storedByKey),
      schema.createIndex('rateMarksExpiry').on('rateMarks').column('expiresAt'),
      schema.createIndex('rateMarksUnconfirmed').on('rateMarks').column('holder').where(isUnconfirmed),

      schema
        .createTable('schedules')
        .addColumn('queue', types.text, (column) => column.notNull())
        .addColumn('name', types.text, (column) => column.notNull())
        .addColumn('owner', types.text, (column) => column.notNull())
        .addColumn('timing', types.text, (column) => column.notNull())
        .addColumn('job', types.text, (column) => column.notNull())
        .addColumn('nextAt', types.integer, (column) => column.notNull())
        .addColumn('lastJobId', types.id)
        .addColumn('json', types.text)
        .addColumn('bytes', types.bytes)
        .addPrimaryKeyConstraint('schedulesKey', ['queue', 'name']),
      schema.createIndex('schedulesDue').on('schedules').column('nextAt'),

      schema
        .createTable('watchers')
        .addColumn('id', types.integer, (column) => column.primaryKey())
        .addColumn('queue', types.text, (column) => column.notNull())
        .addColumn('owner', types.text, (column) => column.notNull()),
      schema.createIndex('watchersOfQueue').on('watchers').column('queue'),

      schema
        .createTable('jobEvents')
        .addColumn('seq', types.lastingSequenceKey)
        .addColumn('watcher', types.integer, (column) => column.notNull())
        .addColumn('type', types.text, (column) => column.notNull())
        .addColumn('at', types.integer, (column) => column.notNull())
        .addColumn('ids', types.text, (column) => column.notNull()),
      schema.createIndex('jobEventsOfWatcher').on('jobEvents').columns(['watcher', 'seq']),

      ...[
        'jobs',
        'jobValues',
        'jobCountDeltas',
        'lineNudges',
        'jobAliases',
        'jobInputs',
        'rateMarks',
        'jobEvents',
      ].flatMap(tuneForChurn),
      ...tuneForLargeValues('jobValues', ['json', 'bytes']),
    ],
  },
];
