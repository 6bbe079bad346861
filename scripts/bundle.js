// The engine's thread and the command line each load some 500 modules, and that takes most of their start.
// Nothing else shares their modules, so each is replaced by a bundle. The rest of dist/ stays as it was compiled.
import { relative, sep } from 'node:path';
import { build } from 'vite';

/** All bundles are one folder deep. Each module must still find the files that lie beside its own. */
const keepOwnUrl = {
  name: 'keep-own-url',
  transform(code, id) {
    const own = JSON.stringify(relative('dist/any', id).replaceAll(sep, '/'));
    return code.replaceAll('import.meta.url', `new URL(${own}, import.meta.url).href`);
  },
};

export function bundle(entry) {
  const folder = `bundled-${entry.split('/')[0]}`;
  return build({
    configFile: false,
    logLevel: 'warn',
    plugins: [keepOwnUrl],
    ssr: { noExternal: ['kysely', 'zod', '@bufbuild/protobuf'] },
    build: {
      ssr: `dist/${entry}`,
      outDir: 'dist',
      emptyOutDir: false,
      target: 'node26',
      license: { fileName: `${folder}/LICENSES.md` },
      rolldownOptions: { output: { entryFileNames: entry, chunkFileNames: `${folder}/[name].js` } },
    },
  });
}
