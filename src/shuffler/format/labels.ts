import { demand } from '../../support/errors.js';
import { utf8 } from './bytes.js';
import { isDay } from './days.js';

/** All that a shuffler can read of a report. Reports with one label make a bucket. */
export interface Label {
  topic: string;
  crowd: string;
  day: string;
}

const maxTextBytes = 255;

function isText(value: unknown): value is string {
  return typeof value === 'string' && !/[\p{Cc}\p{Cs}]/u.test(value) && utf8(value).length <= maxTextBytes;
}

export function checkLabel(label: Partial<Record<keyof Label, unknown>>): Label {
  const text = `text of up to ${maxTextBytes} bytes, with no control character`;
  demand(isText(label.topic) && label.topic !== '', `A report needs a topic, which is ${text}`);
  demand(isText(label.crowd), `A report's crowd must be ${text}`);
  demand(isDay(label.day), "A report's day must be a Date, or text such as '2030-01-31'");
  return label as Label;
}

export function formatLabel({ topic, crowd, day }: Label): string {
  return `${topic}\n${crowd}\n${day}`;
}

export function parseLabel(text: string): Label {
  const [topic, crowd, ...rest] = text.split('\n');
  return checkLabel({ topic, crowd, day: rest.join('\n') });
}

/** The inner layer's associated data. A report opens only under the label and randomization that it was sealed with. */
export function bindingOf(label: Label, randomization = ''): Uint8Array {
  return utf8(`${formatLabel(label)}\n${randomization}`);
}
