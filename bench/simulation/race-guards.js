// Switches the runtime's guards against races off, one at a time, and times how long the simulation takes to notice.
// Usage: node bench/simulation/race-guards.js [PATTERN]. It needs a build.
import { spawnSync } from 'node:child_process'
import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { buildSync, transformSync } from 'esbuild'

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

const root = join(import.meta.dirname, '../..')
const copy = join(root, '.cache/race-guards')
rmSync(copy, { recursive: true, force: true })
for (const name of ['dist', 'package.json']) cpSync(join(root, name), join(copy, name), { recursive: true })
symlinkSync('dist', join(copy, 'src'))
buildSync({
  absWorkingDir: root,
  entryPoints: ['test/simulation/support/*.ts', 'test/support/widget.ts'],
  outbase: '.',
  outdir: copy,
})
// Every guard gets the same scenarios in the same order. The first finding ends the search.
writeFileSync(
  join(copy, 'search.js'),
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
const search = () => spawnSync(process.execPath, ['search.js'], { cwd: copy, stdio: 'inherit' })

const pattern = new RegExp(process.argv[2] ?? '')
if (pattern.test('with every guard')) {
  process.stdout.write('with every guard: ')
  search()
}
for (const [name = '', file = '', from = '', to = ''] of guards) {
  if (!pattern.test(name)) continue
  const source = readFileSync(join(root, `src/runtime/${file}.ts`), 'utf8')
  if (source.split(from).length !== 2) throw new Error(`${file}.ts does not have "${from}" exactly once.`)
  const built = `dist/runtime/${file}.js`
  writeFileSync(join(copy, built), transformSync(source.replace(from, to), { loader: 'ts' }).code)
  process.stdout.write(`${name}: `)
  search()
  cpSync(join(root, built), join(copy, built))
}
