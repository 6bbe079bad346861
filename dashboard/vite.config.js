import { fileURLToPath } from 'node:url';

export default {
  // Relative addresses let it be mounted under any path.
  base: './',
  logLevel: 'warn',
  resolve: { alias: { 'node:util': fileURLToPath(new URL('lib/inspect.ts', import.meta.url)) } },
  build: {
    outDir: '../dist/dashboard',
    emptyOutDir: true,
    // The content security policy allows no data: addresses.
    assetsInlineLimit: 0,
    modulePreload: false,
    cssTarget: ['chrome123', 'firefox120', 'safari17.5'],
    license: { fileName: 'licenses.md' },
  },
};
