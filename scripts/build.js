import { spawnSync } from 'node:child_process'
import { chmodSync, cpSync, rmSync } from 'node:fs'
import { createRequire } from 'node:module'
import { inlineModels } from './inline-models.js'

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc')
const { status } = spawnSync(process.execPath, [tsc, '-p', 'tsconfig.build.json'], { stdio: 'inherit' })
if (status !== 0) process.exit(status ?? 1)
inlineModels('dist')
chmodSync('dist/cli/main.js', 0o755)
// Code reads these from beside itself. The Dockerfile copies them too.
for (const asset of ['git/fetch.sh', 'notebooks/assets']) {
  // Or a file that has left src would still reach every notebook pod.
  rmSync(`dist/${asset}`, { recursive: true, force: true })
  cpSync(`src/${asset}`, `dist/${asset}`, {
    recursive: true,
    filter: (path) => !path.endsWith('__pycache__'),
  })
}
