import { spawnSync } from 'node:child_process'
import { chmodSync, cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { entries } from './entries.js'
import { inlineModels } from './inline-models.js'
import { ignoreUnusedDeclarations } from './unused-declarations.js'

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc')
const { status } = spawnSync(process.execPath, [tsc, '-p', 'tsconfig.build.json'], { stdio: 'inherit' })
if (status !== 0) process.exit(status ?? 1)
await import('./inline-protobuf.js')
inlineModels('dist')
ignoreUnusedDeclarations()
chmodSync('dist/cli/main.js', 0o755)
mkdirSync('dist/commonjs', { recursive: true })
for (const entry of entries) {
  const file = `require.resolve('${entry.default.replace('./dist', '..')}')`
  writeFileSync(entry.require, `module.exports = require('../loader/commonjs.cjs').requireModule(${file})\n`)
}
// Code reads these from beside itself. The Dockerfile copies them too.
for (const asset of ['git/scripts', 'notebooks/assets']) {
  // Or a file that has left src would still reach every notebook pod.
  rmSync(`dist/${asset}`, { recursive: true, force: true })
  cpSync(`src/${asset}`, `dist/${asset}`, {
    recursive: true,
    filter: (path) => !path.endsWith('__pycache__'),
  })
}
