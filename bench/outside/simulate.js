// Plays random schedules against outside resources, or switches each safeguard off in turn and waits for a finding.
// Usage: node bench/outside/simulate.js [SCHEDULES] [--from N] | --replay N | --guards [PATTERN]. It needs a build.
import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { copyOfBuild } from '../simulation/copy.js'

/** What each safeguard prevents, its file in src/runtime, and the edit that switches it off. */
const guards = [
  [
    'a create with no stored intent',
    'features/outside/item',
    "await this.#announce('create', { intent, account: this.account })",
    'await this.#connection.admit()',
  ],
  [
    'a create before find',
    'features/outside/identify',
    'const id = await item.find()',
    'const id = undefined',
  ],
  ['a create while find lags', 'features/outside/ensure', 'resource.find && !isSettled', 'false'],
  [
    'a create while read lags',
    'features/outside/ensure',
    'if (!isSettled) throw item.waiting(`Waiting for ${item.label} ${id} to show`)',
    '',
  ],
  ['a create after an unknown outcome', 'features/outside/ensure', '!resource.find && !idToAdopt', 'false'],
  [
    'a failed create counts as none',
    'features/outside/identify',
    '!item.resource.find && isFirst && isRefusal(error)',
    'true',
  ],
  [
    "a predecessor's call is not waited for",
    'features/outside/memory',
    'deps.world.clock.monotonic()',
    '-Infinity',
  ],
  ['our own call is not waited for', 'features/outside/item', 'memory.changedAt = this.now', ''],
  ['a change on a stale record', 'features/outside/ledger', 'this.#requireSameRecord(owner)', ''],
  [
    'a former leader calls',
    'features/outside/connection',
    'const { run, owner } = this.#caller\n    this.requireLead()',
    'const { run, owner } = this.#caller',
  ],
  ['a token changes with the uid', 'features/outside/item', 'this.ledger.nonce', 'this.#owner.metadata.uid'],
  [
    'two owners have one token',
    'features/outside/item',
    'ownerMark(kind, address), this.label, this.ledger.nonce',
    'this.label',
  ],
  ['a used token is sent again', 'features/outside/item', 'this.entry.round ?? 0)\n', '0)\n'],
  ['an old backup is believed', 'features/outside/item', 'this.ledger.isRestored &&', 'false &&'],
  [
    "an annotation's id is trusted",
    'features/outside/identify',
    'if (held) return confirmAccount(item, held)',
    "if (held) return confirmAccount(item, held)\nif (item.entry.claims) return hold(item, item.entry.claims, 'find')",
  ],
  ['an owner has no finalizer', 'features/outside/ledger', '[...finalizers, outsideFinalizer]', 'finalizers'],
  ['a deletion while find lags', 'features/outside/remove', 'if (!isSettled) throw whileInDoubt(item)', ''],
  ['a deletion while read lags', 'features/outside/remove', 'if (isSettled || (', 'if (true || ('],
  [
    'a deletion skips an unknown outcome',
    'features/outside/remove',
    'if (id || !item.isInDoubt) return id',
    'if (id || !item.resource.idempotent || !item.isInDoubt) return id',
  ],
  [
    'a deletion skips an idempotent create',
    'features/outside/remove',
    'const { sent } = item.memory',
    'if (item.resource.idempotent) return undefined\nconst { sent } = item.memory',
  ],
  [
    'a new finalizer is believed',
    'features/outside/ledger',
    '!metadata.finalizers?.includes(outsideFinalizer)',
    'false',
  ],
  ['retain is not asked', 'features/outside/release', '!kept.includes(entry)', 'true'],
  [
    'retain is asked of a stale owner',
    'features/outside/item',
    "!(call === 'delete' && reconciled.edited)",
    'true',
  ],
  ['an owner goes on a stale retain', 'features/outside/ledger', '!this.#run.reconciled.edited', 'true'],
  ['two adopt at once', 'features/outside/identify', 'rival = rivalIn(await everyOwner(item))', ''],
]

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    from: { type: 'string', default: '0' },
    replay: { type: 'string' },
    guards: { type: 'boolean' },
  },
})
const copy = copyOfBuild(`outside-${process.pid}`, ['test/simulation/support/outside/*.ts'])
writeFileSync(
  join(copy.folder, 'play.js'),
  `import { allowSimulations } from './dist/testing/simulation/simulation.js'
  import { playSchedule, totals } from './test/simulation/support/outside/schedule.js'
  const [from, count, mode] = process.argv.slice(2).map((each) => (isNaN(each) ? each : Number(each)))
  allowSimulations()
  let failed = 0
  for (let number = from; number < from + count; number++) {
    await playSchedule(number, mode === 'replay' ? console.log : undefined).catch(({ message }) => {
      if (failed++ < 20) console.log(\`schedule \${number}: \${message.slice(0, mode === 'first' ? 60 : 500)}\`)
      if (mode === 'first') process.exit()
    })
    if (mode === 'all' && (number + 1) % 10_000 === 0) console.log(\`\${number + 1 - from} played\`)
  }
  const { user, system } = process.cpuUsage()
  console.log(\`\${count} schedules in \${Math.round((user + system) / 1e6)} s of CPU, and \${failed} failed\`)
  if (mode === 'all') console.table(totals)
  process.exitCode = failed > 0 ? 1 : 0`,
)
const play = (/** @type {string[]} */ ...args) =>
  spawnSync(process.execPath, ['--max-semi-space-size=64', 'play.js', ...args], {
    cwd: copy.folder,
    stdio: 'inherit',
  }).status ?? 1

if (values.replay) process.exitCode = play(values.replay, '1', 'replay')
else if (!values.guards) process.exitCode = play(values.from, positionals[0] ?? '2000', 'all')
else
  for (const [name = '', file = '', from = '', to = ''] of guards) {
    if (!new RegExp(positionals[0] ?? '').test(name)) continue
    process.stdout.write(`${name}: `)
    copy.withEdit(file, from, to, () => play('0', '20000', 'first'))
  }
copy.remove()
