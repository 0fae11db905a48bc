// Lets `npm start` and `npm test` work in a fresh clone: installs what is missing, then builds.
import { spawnSync } from 'node:child_process'
import { statSync } from 'node:fs'

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.error('Installing packages…')
  const flags = ['--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']
  const { status } = spawnSync('npm', ['ci', ...flags], { stdio: 'inherit' })
  if (status !== 0) process.exit(status ?? 1)
}
console.error('Building…')
await import('./build.js')
