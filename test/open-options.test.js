import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { resolveOpen } from '../dist/open-options.js';
import { assertProperty, attempt, textFrom } from './support/properties.js';

const starts = ['', 'file:', 'file://', 'postgres://', 'postgres:/', 'grpc://', 'grpcs://', 's3://', 'redis://'];
const place = fc
  .tuple(fc.constantFrom(...starts), textFrom(['host', 'user:hunter2@', '%2F', '%', ...'/:?#[\0 '], 5))
  .map((parts) => parts.join(''));

test('any target is taken as its kind or refused, with no password in the message', async () => {
  await assertProperty(
    fc.property(place, (url) => {
      const { value, error } = attempt(() => resolveOpen(url, { token: 'secret' }));
      if (error) return void expect(error.message).not.toContain('hunter2');
      const [, scheme = 'file'] = /^(\w+):\/\//.exec(url) ?? [];
      const kinds = { file: 'sqlite', postgres: 'postgres', grpc: 'grpc', grpcs: 'grpc' };
      expect(value.engine.target.kind).toBe(kinds[scheme]);
      expect(value.engine.target.file ?? '').not.toContain('\0');
    }),
    1000,
  );
});

test('any place for blobs is a bucket, a folder or refused, and a mistyped URL is never a folder', async () => {
  await assertProperty(
    fc.property(place, (blobs) => {
      const { value, error } = attempt(() => resolveOpen('data', { blobs }).engine.blobs);
      if (error) expect(error.code).toBe('INVALID_ARGUMENT');
      else if (value.kind === 's3') expect(`${blobs.trim()}/`).toContain(`s3://${value.bucket}/${value.prefix}`);
      else expect(value.path).not.toMatch(/\/(s3|postgres|grpcs?|redis):|\0/);
    }),
    1000,
  );
});
