import { jobStates } from '../../queue/states.js';

// The JSON Schemas of the job routes, for the OpenAPI document.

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

const failure = objectOf({ ...thrownError.properties, attempt: integer, at: time });

export const claimedJobs = objectOf({
  jobs: {
    type: 'array',
    items: objectOf({
      id: text,
      token: integer,
      attempt: integer,
      key: text,
      timeoutMs: integer,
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
  data: {},
  dataBase64: base64,
  result: {},
  resultBase64: base64,
  progress: {},
  error: failure,
  errors: { type: 'array', items: failure },
  createdAt: time,
  runAt: time,
  startedAt: time,
  finishedAt: time,
});
