import { jobStates } from '../../queue/states.js';

// The JSON Schemas of the routes, for the OpenAPI document.

const text = { type: 'string' };
const integer = { type: 'integer' };
const time = { type: 'string', format: 'date-time' };
const base64 = { type: 'string', contentEncoding: 'base64', description: 'In place of JSON, for bytes.' };

export const objectOf = (properties: object) => ({ type: 'object', properties });

export const anyValue = { description: 'Any JSON. A text/* body is a string, and one of another type is bytes.' };
export const emptyObject = objectOf({});
export const newJobId = objectOf({ id: text });
export const thrownError = objectOf({ name: text, message: text, stack: text, code: text });
export const refusal = objectOf({ code: text, message: text });

export const anyBytes = { type: 'string', contentMediaType: 'application/octet-stream' };
export const storedBlob = objectOf({ id: text, size: integer, newBytes: integer });

const files = { type: 'object', additionalProperties: objectOf({ id: text, size: integer }) };
const blob = objectOf({
  id: text,
  size: integer,
  names: { type: 'array', items: text },
  createdAt: time,
  referencedAt: time,
  accessedAt: time,
});

export const blobPage = objectOf({ blobs: { type: 'array', items: blob }, next: text });

export const stateEntry = objectOf({ key: text, value: {}, valueBase64: base64, stamp: text, expiresAt: time, files });
export const entryPage = objectOf({ entries: { type: 'array', items: stateEntry }, more: { type: 'boolean' } });

const failure = objectOf({ ...thrownError.properties, attempt: integer, at: time });

export const claimedJobs = objectOf({
  jobs: {
    type: 'array',
    items: objectOf({
      id: text,
      token: integer,
      attempt: integer,
      key: text,
      origin: text,
      timeoutMs: integer,
      files,
      hasInputs: { type: 'boolean' },
      data: {},
      dataBase64: base64,
    }),
  },
});

export const jobRecord = objectOf({
  id: text,
  queue: text,
  state: { enum: jobStates },
  attempt: integer,
  priority: integer,
  key: text,
  origin: text,
  data: {},
  dataBase64: base64,
  result: {},
  resultBase64: base64,
  progress: {},
  error: failure,
  errors: { type: 'array', items: failure },
  logs: { type: 'array', items: objectOf({ at: time, text }) },
  files,
  awaiting: integer,
  startBy: time,
  createdAt: time,
  runAt: time,
  startedAt: time,
  finishedAt: time,
});

export const inputPage = objectOf({
  inputs: { type: 'array', items: objectOf({ position: integer, result: {}, resultBase64: base64 }) },
  more: { type: 'boolean' },
});

export const nextTick = objectOf({ nextAt: time });

const schedule = objectOf({
  name: text,
  cron: text,
  timezone: text,
  every: integer,
  data: {},
  dataBase64: base64,
  missed: text,
  overlap: { type: 'boolean' },
  jitter: integer,
  nextAt: time,
  lastJobId: text,
});

export const schedulePage = objectOf({ schedules: { type: 'array', items: schedule } });
