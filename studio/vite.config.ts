import { defineConfig } from 'vite';

const SERVER = 'http://127.0.0.1:4000';

export default defineConfig({
  // Relative addresses keep the studio working behind a proxy that adds a path prefix.
  base: './',
  input: ['index.html', 'graphiql.html'],
  build: {
    outDir: '../dist/studio',
    emptyOutDir: true,
    // The content security policy allows no data: addresses for fonts or scripts.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 5000,
    // Libraries mark modules with "use client", which means nothing outside server components.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
    license: { fileName: 'LICENSES.md' },
  },
  server: { proxy: { '/graphql': SERVER, '/export': SERVER } },
});
