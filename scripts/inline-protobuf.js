// Bundles what src/base/protobuf.ts exports into its built file, with the notices that the library's licences ask for.
import { readFileSync, writeFileSync } from 'node:fs'
import { buildSync } from 'esbuild'

const outfile = 'dist/base/protobuf.js'
const { metafile } = buildSync({
  entryPoints: ['src/base/protobuf.ts'],
  outfile,
  bundle: true,
  format: 'esm',
  platform: 'node',
  metafile: true,
})
const notices = Object.keys(metafile.outputs[outfile]?.inputs ?? {}).flatMap(
  (file) => /^\/\/ Copyright.*\n(\/\/.*\n)*/.exec(readFileSync(file, 'utf8'))?.[0] ?? [],
)
writeFileSync(outfile, [...new Set(notices), readFileSync(outfile, 'utf8')].join('\n'))
