import { examine, type OnFinding } from '../operations/doctor/doctor.js';
import { placeOf } from '../operations/place.js';
import { exitCodes } from './exit-codes.js';
import { isServer, openWaybill, type SharedFlags, urlOf } from './target.js';
import { countOf, print, printable, toJson } from './terminal.js';

export async function doctor(flags: SharedFlags & { quick?: boolean }): Promise<void> {
  const { schema, blobs, quick = false, json } = flags;
  const url = urlOf(flags);
  const place = isServer(url) ? undefined : placeOf(url, { schema, blobs });
  const findings: Parameters<OnFinding>[0][] = [];

  await examine(
    { place, open: () => openWaybill(flags, { create: false, migrate: false, thread: !quick }) },
    quick,
    (finding) => {
      findings.push(finding);
      if (json) return;
      const { level, check, message, remedy } = finding;
      void print(`${level.padEnd(9)}${check.padEnd(11)}${printable(message)}`);
      if (remedy) void print(`${' '.repeat(20)}${printable(remedy)}`);
    },
  );

  const count = (wanted: string) => findings.filter(({ level }) => level === wanted).length;
  const [problems, warnings] = [count('problem'), count('warning')];
  if (problems > 0) process.exitCode = exitCodes.failed;
  return print(
    json
      ? toJson({ problems, warnings, findings })
      : `\n${countOf(problems, 'problem')}, ${countOf(warnings, 'warning')}.`,
  );
}
