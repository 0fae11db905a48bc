// Switches the runtime's guards against races off, one at a time, and times how long the simulation takes to notice.
// Usage: node bench/simulation/race-guards.js [PATTERN]. It needs a build.
import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { copyOfBuild } from './copy.js'

/** What each guard prevents, its file in src/runtime, and the edit that switches it off. */
const guards = [
  [
    'two owners adopt one object',
    'children/apply-owned',
    '{ ...apply.guard, resourceVersion: current.metadata.resourceVersion }',
    'apply.guard',
  ],
  [
    'two objects take one target',
    'children/apply-unowned',
    '{ ...apply.guard, resourceVersion: current.metadata.resourceVersion }',
    'apply.guard',
  ],
  [
    'an initial value undoes a newer one',
    'children/apply-child',
    'options.initial ? current?.',
    'false ? current?.',
  ],
  ['a child is made twice', 'children/create-once', 'if (!isRecorded()) await', 'if (false) await'],
  ['a child is made for an edited owner', 'children/create-once', 'if (reconciled.stale)', 'if (false)'],
  ['a child is taken for gone', 'children/find-child', 'return !live &&', 'return false &&'],
  ['a stale reconcile prunes', 'features/prune', '!(await isOwnerCurrent(scope))', 'false'],
  ['a copy of a child is deleted', 'ownership/record', 'stored?.child === uid &&', ''],
  [
    'a cleanup misses an object',
    'write/delete',
    'await readLive(attempt.scope, attempt.kind, attempt.address)',
    'known',
  ],
  ['a limit is exceeded after a crash', 'reconcile/subresource-status-store', 'hasStarted ?', 'false ?'],
  ['a stale status is stored', 'write/status', '{ resourceVersion, ...address }', '{ ...address }'],
  ['a read misses its own write', 'write/write', 'else cache.assume(kind, response, author)', ''],
  ['a write with no reply is not checked', 'reconcile/reconcile', 'if (uncertain)', 'if (false)'],
  ["another's finalizer is lost", 'write/patch', "test('/metadata/finalizers', finalizers ?? null),", ''],
  ["an apply takes a stranger's new object", 'children/apply-child', ': onlyIfAbsent,', ': {},'],
  ['a former leader writes', 'manager/clients', 'isSynced() && !mayWrite()', 'false'],
]

const copy = copyOfBuild('race-guards', ['test/simulation/support/*.ts', 'test/support/widget.ts'])
// Every guard gets the same scenarios in the same order. The first finding ends the search.
writeFileSync(
  join(copy.folder, 'search.js'),
  `import { races } from './test/simulation/support/races.js'
  import { simulate, simulateSchedules } from './test/simulation/support/simulate.js'
  const searches = [
    (scenario) => simulate({ ...scenario, pairs: 0 }),
    (scenario) => simulateSchedules({ ...scenario, schedules: 100 }),
    (scenario) => simulateSchedules({ ...scenario, schedules: 50, replicas: 2 }),
  ]
  for (const search of searches)
    for (const [name, { ends, ...scenario }] of Object.entries(races))
      await search(scenario).catch(({ message }) => {
        const [, problem] = /^  ([a-z-]+: .*)/m.exec(message) ?? []
        const { user, system } = process.cpuUsage()
        console.log(problem ? \`found in \${Math.ceil((user + system) / 1e6)} s of CPU by "\${name}": \${problem}\` : message)
        process.exit()
      })
  console.log('no finding')`,
)
const search = () => spawnSync(process.execPath, ['search.js'], { cwd: copy.folder, stdio: 'inherit' })

const pattern = new RegExp(process.argv[2] ?? '')
if (pattern.test('with every guard')) {
  process.stdout.write('with every guard: ')
  search()
}
for (const [name = '', file = '', from = '', to = ''] of guards) {
  if (!pattern.test(name)) continue
  process.stdout.write(`${name}: `)
  copy.withEdit(file, from, to, search)
}
