import { crdOf } from 'evenkeel'
import { checkConvergence, startCluster } from 'evenkeel/testing'
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import { Widget } from '../../../bench/compare/contenders/evenkeel/widget.js'
import { cli, noServing } from '../../cli/support.js'

const folder = mkdtempSync(join(tmpdir(), 'exec test '))
const apply = ['test/testing/check/fixtures/copied.yaml']
const program = (report, habit = '') =>
  `node test/testing/check/fixtures/program.mjs '${join(folder, report)}' ${habit}`
let cluster

// A program uses the namespace `default`, so it cannot share a cluster.
beforeAll(async () => {
  cluster = await startCluster({ onProgress() {} })
  return () => (rmSync(folder, { recursive: true }), cluster.stop())
})

const check = (options) =>
  checkConvergence({ kubeconfig: cluster.kubeconfig, apply, quiet: '1s', ...options })

const isRunning = (pid) =>
  existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))

test('a program that exits after a fault is started again, with no credentials, and nothing outlives it', async () => {
  const report = await check({ exec: program('right'), replay: 'unavailable:0:configmaps/original-b:1' })
  expect(report.passed).toHaveLength(1)
  const starts = readFileSync(join(folder, 'right'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  // It is tried out, runs twice undisturbed, and then twice in the disturbed run.
  const names = starts.map(({ env }) => env.filter((name) => !name.startsWith('KUBERNETES_SERVICE_')).sort())
  expect(names).toEqual(Array(5).fill(['HOME', 'KUBECONFIG', 'PATH']))
  await expect.poll(() => starts.flatMap(({ pids }) => pids).filter(isRunning)).toEqual([])
})

test('a crash finds the bug in a program', async () => {
  const { report } = await check({ exec: program('hasty', 'hasty'), faults: ['crash-after'] }).catch(
    (error) => error,
  )
  expect(report.finding).toMatchObject({
    plan: 'crash-after:0:configmaps/original-a:1',
    problems: [{ type: 'different-state', message: 'ConfigMap original-b is missing' }],
  })
})

const copier = {
  exec: 'node test/testing/check/fixtures/copier.mjs',
  apply: [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'team' } },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'shared', labels: { 'copy-to': 'team' } } },
  ],
}

test("a Namespace of the scenario's hides no leak, and no fault strikes a watch on which nothing happens", async () => {
  const faults = ['lagging-watch', 'delete-while-down']
  const { report } = await check({ ...copier, faults }).catch((error) => error)
  expect(report.finding).toMatchObject({
    plan: 'delete-while-down:0',
    problems: [{ type: 'leak', message: 'ConfigMap team/shared outlives the deletion' }],
  })
  expect(report.passed).toEqual(['lagging-watch:0:configmaps:1', 'lagging-watch:1:configmaps:1'])
})

test('a program with leader election does not wait for the Lease of the one that crashed', async () => {
  const module = 'bench/compare/contenders/evenkeel/controller.js'
  const report = await check({
    exec: `node dist/cli/main.js run ${module} ${noServing.join(' ')} --leader-elect --leader-elect-lease-duration=1h`,
    apply: [
      crdOf(Widget),
      { apiVersion: Widget.apiVersion, kind: 'Widget', metadata: { name: 'w' }, spec: { message: 'Hi' } },
    ],
    replay: 'crash-before:0:configmaps/w:1',
  })
  expect([report.passed.length, report.undisturbed]).toEqual([1, ['Widget w: Ready']])
})

test.for([
  ['no-such-program', /^Cannot start no-such-program: it is not found/],
  ['./package.json', /it is not executable/],
  [`sh -c 'echo "bad flag" >&2; exit 3'`, /did not keep running.*output ends:\nbad flag$/s],
  [`sh -c 'echo waiting; exec sleep 600'`, /sent the API server nothing in 2s.*output ends:\nwaiting$/s],
])('%s is refused with the end of its output', async ([exec, message]) => {
  await expect(check({ exec, stepTimeout: '2s' })).rejects.toMatchObject({
    name: 'UsageError',
    message: expect.stringMatching(message),
  })
})

test.for([
  [['--exec', 'a && b'], 'it has "&&", and no shell runs it'],
  [['--exec', 'a --token=$TOKEN'], 'it has $TOKEN'],
  [['--exec', 'DEBUG=1 a'], 'Write "env" before'],
  [['--exec', ' '], 'it is empty'],
  [['--exec', 'a', 'b.ts'], 'either a module or --exec'],
  [[], 'either a module or --exec'],
])('the command exits with 2 for %j', async ([args, fix]) => {
  const { code, stderr } = await cli(['check', ...args, '--apply', ...apply])
  expect([code, stderr]).toEqual([2, expect.stringContaining(fix)])
})
