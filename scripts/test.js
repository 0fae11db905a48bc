// Runs one tier of the tests, after installing what it needs. Later arguments go to vitest.
// Usage: node scripts/test.js core|all|long [ARGUMENT…]
import { spawnSync } from 'node:child_process'

/** For each tier, its scripts in install/ and its projects in vitest.config.ts. */
const tiers = new Map([
  ['core', { installs: ['control-plane'], projects: ['core-*'] }],
  [
    'all',
    {
      installs: ['cluster', 'notebooks', 'production', 'resctrl', 'releases', 's3'],
      projects: ['core-*', 'extra-*'],
    },
  ],
  ['long', { installs: ['cluster', 'notebooks', 'production'], projects: ['long-*'] }],
])

/** @param {string[]} args */
function runOrExit(args) {
  const { status } = spawnSync(process.execPath, args, { stdio: 'inherit' })
  if (status !== 0) process.exit(status ?? 1)
}

const [name = '', ...forVitest] = process.argv.slice(2)
const tier = tiers.get(name)
if (!tier) {
  console.error(`Name a tier: ${[...tiers.keys()].join(', ')}.`)
  process.exit(2)
}
runOrExit(['scripts/setup.js', ...tier.installs])
// Vitest adds its --project flags up, so the tier's own would undo a narrower choice.
const choosesProjects = forVitest.some((argument) => argument.startsWith('--project'))
const projects = choosesProjects ? [] : tier.projects.map((project) => `--project=${project}`)
runOrExit(['node_modules/vitest/vitest.mjs', 'run', ...projects, ...forVitest])
