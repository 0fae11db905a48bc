import { EventEmitter, on } from 'node:events'
import { expect, onTestFinished, test } from 'vitest'
import { defineController, TerminalError } from '../../../src/index.js'
import { ConfigMap } from '../../../src/kube/kinds.js'
import { realWorld } from '../../../src/kube/real-world.js'
import { createLogger, ManualClock } from '../../../src/observe/index.js'
import { managerIn } from '../../../src/runtime/manager/manager.js'

/** A manager whose client is a watch that the test feeds. It suits only tests of scheduling, with no writes. */
async function startWithoutCluster(options, ...names: string[]) {
  const events = new EventEmitter()
  let version = 0
  const object = (name: string) => ({
    metadata: {
      namespace: 'n',
      name,
      uid: name,
      resourceVersion: `${++version}`,
      creationTimestamp: '2026-01-01T00:00:00Z',
    },
  })
  const send = async ({ onChunk }) => {
    if (!onChunk) return { code: 200, body: '{"status":{"allowed":true}}' }
    const emit = (event) => onChunk(Buffer.from(`${JSON.stringify(event)}\n`))
    const later = on(events, 'event')
    for (const name of names) emit({ type: 'ADDED', object: object(name) })
    const annotations = { 'k8s.io/initial-events-end': 'true' }
    emit({ type: 'BOOKMARK', object: { metadata: { resourceVersion: `${version}`, annotations } } })
    for await (const [event] of later) emit(event)
  }
  const clock = new ManualClock()
  const triggers: string[] = []
  const write = (line: string) => triggers.push(...[JSON.parse(line).trigger ?? []].flat())
  const log = createLogger({ level: 'debug', write })
  const controllers = [defineController(ConfigMap, options)]
  const manager = managerIn(
    realWorld(send, { clock }),
    { url: new URL('memory://none'), namespace: 'n' },
    { controllers, log },
  )
  onTestFinished(() => manager.abort())
  await manager.start()
  const edit = (name: string) => events.emit('event', { type: 'MODIFIED', object: object(name) })
  return { manager, clock, triggers, edit }
}

test('each reconcile logs why its key was queued', async () => {
  const results = [() => {}, () => ({ requeueAfter: '1m' }), () => JSON.parse('{'), () => {}, () => {}]
  const { clock, triggers, edit } = await startWithoutCluster(
    { resync: '10m', reconcile: () => results.shift()!() },
    'a',
  )
  await clock.advance(0)
  edit('a')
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
  edit('a')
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
  edit('a')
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
    'apply attempt child claim client constructor createOnce delete deleteChild dryRun event get isServed list log now patch ready runJob saveStatus signal',
  )
})
