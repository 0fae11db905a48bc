import { expect, onTestFinished, test } from 'vitest'
import { defineController, TerminalError } from '../../../src/index.js'
import { ConfigMap } from '../../../src/kube/kinds.js'
import { createLogger, ManualClock } from '../../../src/observe/index.js'
import { managerIn } from '../../../src/runtime/manager/manager.js'
import { inMemory } from '../../support/in-memory.js'

/** A manager over objects in memory. It suits only tests of scheduling. */
async function startWithoutCluster(options, ...names: string[]) {
  const { world, server, client } = inMemory()
  for (const name of names) await client.create(ConfigMap, { metadata: { name } })
  const clock = new ManualClock()
  const triggers: string[] = []
  const write = (line: string) => triggers.push(...[JSON.parse(line).trigger ?? []].flat())
  const log = createLogger({ level: 'debug', write })
  const controllers = [defineController(ConfigMap, options)]
  const manager = managerIn({ ...world, clock }, server, { controllers, log, namespaces: ['n'] })
  onTestFinished(() => manager.abort())
  await manager.start()
  let edits = 0
  const edit = (name: string) => client.patch(ConfigMap, name, { data: { edits: `${++edits}` } })
  return { manager, clock, triggers, edit }
}

test('each reconcile logs why its key was queued', async () => {
  const results = [() => {}, () => ({ requeueAfter: '1m' }), () => JSON.parse('{'), () => {}, () => {}]
  const { clock, triggers, edit } = await startWithoutCluster(
    { resync: '10m', reconcile: () => results.shift()!() },
    'a',
  )
  await clock.advance(0)
  await edit('a')
  await clock.advance('10m')
  expect(triggers).toEqual(['startup', 'event', 'requeue', 'retry', 'resync'])
})

test('no more reconciles run at once than `concurrency` allows', async () => {
  const finish: (() => void)[] = []
  const reconcile = () => new Promise<void>((resolve) => finish.push(resolve))
  const { manager, clock } = await startWithoutCluster({ concurrency: 2, reconcile }, ...'abcde')
  await clock.advance(0)
  expect(manager.activity()).toEqual({ queued: 3, running: 2, parked: 0 })
  finish[0]!()
  await clock.advance(0)
  expect(manager.activity()).toEqual({ queued: 2, running: 2, parked: 0 })
})

test('where no status is kept, even a Stalled object needs a slot to be reconciled again', async () => {
  const called: string[] = []
  const { manager, clock, edit } = await startWithoutCluster(
    {
      limits: [{ pool: 'one', max: 1, holds: () => false }],
      reconcile({ metadata: { name } }) {
        called.push(name)
        return name === 'a' ? Promise.reject(new TerminalError('no')) : new Promise(() => {})
      },
    },
    ...'ab',
  )
  await clock.advance(0)
  await edit('a')
  await clock.advance(0)
  expect([called, manager.inspect()[0]?.standing?.reason]).toEqual([['a', 'b'], 'Capacity'])
})

test('a stopped manager leaves no timer, and queues nothing more', async () => {
  const { manager, clock, edit } = await startWithoutCluster(
    { reconcile: () => ({ requeueAfter: '1m' }) },
    'a',
  )
  await clock.advance(0)
  expect(clock.pending()).toHaveLength(2)
  await manager.stop()
  await edit('a')
  await clock.advance(0)
  expect([clock.pending(), manager.activity().queued]).toEqual([[], 0])
})

test('plain JavaScript finds nothing on `ctx` but what the type `Context` lists', async () => {
  let names: string[] = []
  const reconcile = (_, ctx) => {
    names = [...Object.keys(ctx), ...Object.getOwnPropertyNames(Object.getPrototypeOf(ctx))]
  }
  const { clock } = await startWithoutCluster({ reconcile }, 'a')
  await clock.advance(0)
  expect(names.sort().join(' ')).toBe(
    'apply attempt child claim client constructor createOnce delete deleteChild dryRun ensure event get isServed list log now patch ready runJob saveStatus signal',
  )
})

test('resyncs are spread over their period', async () => {
  const { clock, triggers } = await startWithoutCluster({ resync: '10m', reconcile() {} }, ...'abcdefghij')
  const resyncs = () => triggers.filter((trigger) => trigger === 'resync').length
  const inEachMinute: number[] = []
  for (let minute = 0; minute < 30; minute++) {
    const before = resyncs()
    await clock.advance('1m')
    inEachMinute.push(resyncs() - before)
  }
  expect(inEachMinute.slice(0, 8)).toEqual(Array(8).fill(0))
  expect(inEachMinute.slice(10).filter((count) => count < 1 || count > 2)).toEqual([])
})
