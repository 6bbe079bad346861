import { demand, WaybillError } from '../../support/errors.js';
import { join, textOf, totalLength, utf8 } from './bytes.js';
import { formatLabel, type Label, parseLabel } from './labels.js';
import { hasLayerSize, sizeClasses } from './layers.js';

// An envelope's contents are fields, each behind its length in two bytes: a label, its report, and so on. Zeros follow.

const maxReportsPerEnvelope = 1000;

export interface SealedReport extends Label {
  body: Uint8Array;
}

export function packReports(reports: readonly SealedReport[]): Uint8Array {
  const parts = reports
    .flatMap((report) => [utf8(formatLabel(report)), report.body])
    .flatMap((field) => [Uint8Array.of(field.length >> 8, field.length), field]);
  const length = totalLength(parts);
  const size = sizeClasses.shuffler.find((each) => each >= length);
  if (size) return join(parts, size);
  throw new WaybillError('TOO_LARGE', 'These reports are over 512 KiB together. Seal them in several envelopes.');
}

export function unpackReports(contents: Uint8Array): SealedReport[] {
  let offset = 0;
  const nextField = () => {
    const start = offset + 2;
    offset = start + (((contents[offset] ?? 0) << 8) | (contents[offset + 1] ?? 0));
    demand(offset <= contents.length || offset === start, 'A report is cut short. It must be sealed and padded');
    return contents.subarray(start, offset);
  };

  const reports: SealedReport[] = [];
  const labels = new Map<string, Label>();
  for (let label = nextField(); label.length > 0; label = nextField()) {
    const body = nextField();
    checkSealed(body);
    const text = labelText(label);
    const { topic, crowd, day } = labels.getOrInsertComputed(text, () => parseLabel(text));
    checkReportCount(reports.push({ topic, crowd, day, body }));
  }
  checkReportCount(reports.length);
  return reports;
}

function labelText(label: Uint8Array): string {
  try {
    return textOf(label);
  } catch {
    throw new WaybillError('INVALID_ARGUMENT', "A report's label must be UTF-8.");
  }
}

/** A report of any other size would stand out in its crowd. */
export function checkSealed(body: Uint8Array): void {
  demand(hasLayerSize('analyzer', body), 'A report must be sealed and padded, as seal() does');
}

export function checkReportCount(count: number): void {
  demand(count > 0, 'An envelope needs at least one report');
  if (count <= maxReportsPerEnvelope) return;
  throw new WaybillError('TOO_LARGE', `An envelope holds up to ${maxReportsPerEnvelope} reports. Seal several.`);
}
