import { readFileSync } from 'node:fs';
import type { Waybill } from '../index.js';
import { configShapes, readAnalyzerConfig, readShufflerConfig } from '../shuffler/client/options.js';
import { demand, messageOf, WaybillError } from '../support/errors.js';
import { z } from '../support/zod.js';

const settings = z.record(z.string(), z.unknown());
const byTopic = z.record(z.string(), settings.nullable());

/** A config file's topics, by role and name. */
export const topicKeys = { shuffler: byTopic, analyzer: byTopic };

type Settings = Record<string, unknown>;
type Topics = { [Role in keyof typeof topicKeys]?: z.output<typeof byTopic> };

const isSettings = (value: unknown): value is Settings => settings.safeParse(value).success;

/** The parts of a config file that name other files, with those found by `beside`. */
export function locateReportFiles(config: Topics & { cobalt?: unknown }, beside: (name: string) => unknown): object {
  const locate = (value: unknown, name?: string): unknown => {
    if (isSettings(value))
      return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, locate(each, key)]));
    return typeof value === 'string' && /^(tokenFile|ca|cert|key|privateKey)$/.test(name ?? '') ? beside(value) : value;
  };
  return { shuffler: locate(config.shuffler), cobalt: locate(config.cobalt) };
}

/**
 * Checks the topics now, and gives the way to store them. The file is the whole truth of a topic that it names, so a
 * setting that is taken out of it, such as `public`, returns to its default.
 */
export function readTopics(topics: Topics): (waybill: Waybill) => Promise<void> {
  const whole = (role: keyof Topics) =>
    Object.entries(topics[role] ?? {}).map(([topic, given]): [string, Settings] => {
      const defaults = Object.fromEntries(Object.keys(configShapes[role]).map((name) => [name, null]));
      return [topic, { ...defaults, ...given, ...withToken(given?.to) }];
    });
  const [shuffled, analyzed] = [whole('shuffler'), whole('analyzer')];
  for (const [topic, config] of shuffled) readShufflerConfig(topic, config);
  for (const [topic, config] of analyzed) readAnalyzerConfig(topic, config);

  return async (waybill) => {
    for (const [topic, config] of analyzed) await waybill.analyzer.configure(topic, config);
    for (const [topic, config] of shuffled) await waybill.shuffler.configure(topic, config);
  };
}

function withToken(destination: unknown): { to?: Settings } {
  if (!isSettings(destination) || destination.tokenFile === undefined) return {};
  const { tokenFile, ...to } = destination;
  demand(to.token === undefined, 'Give a destination either token or tokenFile');
  try {
    return { to: { ...to, token: readFileSync(String(tokenFile), 'utf8') } };
  } catch (error) {
    throw new WaybillError('INVALID_ARGUMENT', `Can't read a destination's token: ${messageOf(error)}.`);
  }
}
