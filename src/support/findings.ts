/** What a check has found. A `problem` loses data or stops work, and a `warning` may come to. */
export interface Finding {
  level: 'ok' | 'skipped' | 'warning' | 'problem';
  message: string;
  remedy?: string;
}

export const ok = (message: string): Finding => ({ level: 'ok', message });
export const skipped = (message: string): Finding => ({ level: 'skipped', message });
export const warning = (message: string, remedy: string): Finding => ({ level: 'warning', message, remedy });
export const problem = (message: string, remedy: string): Finding => ({ level: 'problem', message, remedy });

/** Those of `found` that apply, or else that all is well. */
export function orElse(found: (Finding | false | undefined)[], allIsWell: string): Finding[] {
  const findings = found.filter((finding) => !!finding);
  return findings.length > 0 ? findings : [ok(allIsWell)];
}
