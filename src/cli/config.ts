import { readFile } from 'node:fs/promises';
import { s3Options } from '../blob-location.js';
import { cargoShape, readLink } from '../links/client/options.js';
import { replicationOptions } from '../open-options.js';
import type { ServeOptions } from '../server/index.js';
import { resolveServe, serveSettings } from '../server/options.js';
import { messageOf, WaybillError } from '../support/errors.js';
import { check, oneOf, options, present } from '../support/options.js';
import { z } from '../support/zod.js';
import { locate, parseConfigFile } from './config-file.js';
import { locateReportFiles, readTopics, topicKeys } from './report-config.js';

/** The flags of `serve`. Commander has filled in those that are missing from the environment. */
export interface ServeFlags {
  config?: string;
  url?: string;
  schema?: string;
  blobs?: string;
  grpc?: string;
  http?: string;
  tlsCert?: string;
  tlsKey?: string;
  tlsCa?: string;
  insecure?: boolean;
  tokenFile?: string;
  logLevel?: string;
}

const logLevel = oneOf(['debug', 'info', 'warn', 'error', 'silent']);

const tlsFiles = options({ cert: z.string(), key: z.string(), ca: z.string() });

const link = options({
  url: z.string(),
  token: z.string(),
  tokenFile: z.string(),
  tls: tlsFiles,
  insecure: z.boolean(),
  ...cargoShape,
})
  .required({ url: true })
  .refine(({ token, tokenFile }) => !token !== !tokenFile, 'give either token or tokenFile');

const fileKeys = options({
  ...Object.fromEntries(Object.keys(serveSettings).map((key) => [key, z.unknown()])),
  url: z.string(),
  schema: z.string(),
  blobs: z.string(),
  // The SDK's credentials have further fields, but in a file any other is a slip.
  s3: s3Options.extend({ credentials: s3Options.shape.credentials.unwrap().strict().optional() }),
  poolSize: z.number(),
  tokenFile: z.string(),
  tls: tlsFiles,
  replication: replicationOptions,
  links: z.array(link),
  ...topicKeys,
  logLevel,
});

/** Flags win over the environment, and that over the file. All is checked before anything is opened. */
export async function readConfig(flags: ServeFlags) {
  const {
    url,
    schema,
    blobs,
    s3,
    poolSize,
    replication,
    links = [],
    shuffler,
    analyzer,
    logLevel: level = 'info',
    ...file
  } = flags.config ? await readConfigFile(flags.config) : {};
  const listener = (text: unknown) => (text === 'off' ? false : text);
  const tls = { ...file.tls, ...present({ cert: flags.tlsCert, key: flags.tlsKey, ca: flags.tlsCa }) };
  const serve = {
    ...file,
    ...present({
      grpc: listener(flags.grpc ?? Reflect.get(file, 'grpc')),
      http: listener(flags.http ?? Reflect.get(file, 'http')),
      insecure: flags.insecure,
      tokenFile: flags.tokenFile,
    }),
    tls: Object.keys(tls).length > 0 ? tls : undefined,
  } as ServeOptions;
  resolveServe(serve);

  return {
    url: flags.url ?? (process.env.WAYBILL_URL || url),
    open: { schema: flags.schema ?? schema, blobs: flags.blobs ?? blobs, s3, poolSize, replication },
    links: await Promise.all(links.map(readLinkConfig)),
    configureTopics: readTopics({ shuffler, analyzer }),
    level: check(logLevel, flags.logLevel ?? level, '--log-level'),
    serve,
  };
}

async function readLinkConfig({ url, tokenFile, ...given }: z.output<typeof link>) {
  const token =
    given.token ??
    (await readFile(tokenFile as string, 'utf8').catch((error) => {
      throw new WaybillError('INVALID_ARGUMENT', `Can't read a link's token: ${messageOf(error)}.`);
    }));
  readLink(url, { ...given, token });
  return { url, options: { ...given, token } };
}

async function readConfigFile(path: string): Promise<z.output<typeof fileKeys>> {
  const config = check(fileKeys, await parseConfigFile(path), path);
  const beside = (name: string | undefined) => locate(path, name);
  const tlsBeside = ({ cert, key, ca }: z.output<typeof tlsFiles> = {}) =>
    present({ cert: beside(cert), key: beside(key), ca: beside(ca) });
  return {
    ...config,
    ...locateReportFiles(config, beside),
    url: beside(config.url),
    blobs: beside(config.blobs),
    tokenFile: beside(config.tokenFile),
    tls: tlsBeside(config.tls),
    links: config.links?.map((each) => ({
      ...each,
      tokenFile: beside(each.tokenFile),
      tls: each.tls && tlsBeside(each.tls),
    })),
  };
}
