import { spawnSync } from 'node:child_process'
import { chmodSync, copyFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { inlineModels } from './inline-models.js'

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc')
const { status } = spawnSync(process.execPath, [tsc, '-p', 'tsconfig.build.json'], { stdio: 'inherit' })
if (status !== 0) process.exit(status ?? 1)
inlineModels('dist')
chmodSync('dist/cli/main.js', 0o755)
// A notebook pod that release 0.1.0 made runs this script from its job's ConfigMap, which is made of this folder.
copyFileSync('assets/git/fetch.sh', 'assets/notebooks/fetch.sh')
