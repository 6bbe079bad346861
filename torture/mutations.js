// Ways to break the product, to show that the checks can fail. Each patches a copy of dist/.
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

const resolveWrites = /\}\);\s*(for \(const \{ resolve, result \} of writes\)\s*resolve\(result\);)/;

/** A patch is a pattern and its replacement. `caughtBy` names the check of the campaign that must then fail. */
export const mutations = {
  /** A write's fence is never stale. */
  'no-fence': {
    caughtBy: 'fencing',
    patches: [[/\?\.token === token\)\s*return;(?=\s*const what)/, ' || true) return;']],
  },
  /** A job's outcome is taken from any worker that once held it. */
  'no-claim-token': {
    caughtBy: 'one outcome',
    patches: [
      [
        /(lockHeld[$\d]* = statement[^;]*?)\.where\(['"]holder['"], ['"]=['"], \$\.holder\)/,
        '$1.where("state", "=", "running")',
      ],
      [/job\?\.token === outcome\.token/, 'true'],
      [/requireHolder\(tx, caller, request\.clientId\)(?=,?\s*\]\);\s*if \(!tied)/, 'undefined'],
    ],
  },
  /** Calls resolve a moment before their commit. */
  'early-ack': {
    caughtBy: 'nothing lost',
    patches: [[resolveWrites, '$1 await new Promise((go) => setTimeout(go, 5)); });']],
  },
  /** Every commit is remembered. */
  leak: {
    caughtBy: 'memory',
    patches: [[resolveWrites, '$& (globalThis.leaked ??= []).push(writes);']],
  },
  'no-pruning': {
    caughtBy: 'disk',
    patches: [[/cutoff: tx\.now - keepMs/, 'cutoff: 0']],
  },

  // A kill loses nothing that was written, so only a trace shows these.
  'no-sync': {
    patches: [
      [/synchronous = full/, 'synchronous = normal'],
      [
        /when 'off' then set_config\('synchronous_commit', 'on'/,
        "when 'on' then set_config('synchronous_commit', 'off'",
      ],
    ],
  },
  'no-pack-sync': { patches: [[/file\.sync\(\), (syncFolder\(folder\))/, '$1']] },
  'no-folder-sync': { patches: [[/(file\.sync\(\)), syncFolder\(folder\)/, '$1']] },
};

/** Makes `folder` a broken copy of the package. */
export function mutate(folder, ...names) {
  const dist = join(folder, 'dist');
  cpSync(join(root, 'dist'), dist, { recursive: true });
  cpSync(join(root, 'package.json'), join(folder, 'package.json'));
  for (const shared of ['node_modules', 'proto']) symlinkSync(join(root, shared), join(folder, shared));

  const files = readdirSync(dist, { recursive: true }).filter((file) => file.endsWith('.js'));
  for (const [pattern, replacement] of names.flatMap((name) => mutations[name].patches)) {
    const patched = files.filter((file) => {
      const text = readFileSync(join(dist, file), 'utf8');
      if (pattern.test(text)) writeFileSync(join(dist, file), text.replace(new RegExp(pattern, 'g'), replacement));
      return pattern.test(text);
    });
    // The engine runs from its bundle on a thread, and from the compiled files with `thread: false`.
    const inBundle = patched.some((file) => file.startsWith(`bundled-engine${sep}`));
    if (!inBundle || patched.every((file) => file.startsWith('bundled-')))
      throw new Error(`A patch of ${names.join(' or ')} no longer applies: ${pattern} is only in [${patched}].`);
  }
  return folder;
}
