// Sharded managers in this process. shard-chaos.cluster.test.ts has real processes under real signals.
import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { describe, expect, test } from 'vitest'
import { CapacityError } from 'evenkeel'
import { ConfigMap, Lease } from 'evenkeel/kinds'
import { ManualClock, systemClock } from 'evenkeel/observe'
import { shardOf } from '../../src/runtime/leader/shard-names.js'
import { gate, metric, publish, Widget } from '../runtime/support.js'
import { main } from './support/replica.js'
import { names, objectWrites, shardScene, slowLease } from './support/shard-scene.js'

test("an object's shard is the same in every release", () => {
  expect(['default/a', 'shop/web', 'node-1'].map((key) => shardOf(key, 64))).toEqual([18, 51, 31])
})

test('replicas take equal shares as they join and leave, and no hand-over writes an object', async () => {
  const t = await shardScene()
  const a = await t.join('a')
  await t.untilHeldBy('aaaa')
  await t.addAll()
  await t.quiet()
  a.proxy.clearRequests()

  async function expectReconciledBy(wanted: string, change: () => Promise<unknown>) {
    const before = await t.holders()
    t.calls.length = 0
    const result = await change()
    await t.untilHeldBy(wanted)
    const moved = names.filter((name) => before[t.shard(name)] !== wanted[t.shard(name)])
    await expect
      .poll(() => t.calls.toSorted())
      .toEqual(moved.map((name) => `${wanted[t.shard(name)]} ${name}`).sort())
    return result
  }
  const b = await expectReconciledBy('aabb', () => t.join('b'))
  const c = await expectReconciledBy('aabc', () => t.join('c'))
  const leads = ({ manager }, name) => metric(manager, 'leader_election_master_status', { name })
  expect(await Promise.all([a, b, c].map((each) => leads(each, 'widgets')))).toEqual([1, 0, 0])
  expect(await Promise.all([a, b, c].map((each) => leads(each, 'widgets-shard-3')))).toEqual([0, 0, 1])
  await expectReconciledBy('aacc', () => b.manager.stop())
  await expectReconciledBy('cccc', () => a.manager.stop())
  expect([a, b, c].flatMap(objectWrites)).toEqual([])

  await c.manager.stop()
  expect([await t.holders(), (await t.client.get(Lease, 'widgets')).spec.holderIdentity]).toEqual([
    '----',
    '',
  ])
})

test('a replica beyond the number of shards stands by, and takes over from one that leaves', async () => {
  const t = await shardScene()
  const a = await t.join('a', { shards: 2 })
  await t.untilHeldBy('aa')
  await t.join('b', { shards: 2 })
  await t.untilHeldBy('ab')
  await t.join('c', { shards: 2 })
  await t.addAll()
  expect(await t.holders()).toBe('ab')
  await a.manager.stop()
  await t.untilHeldBy('cb')
})

test('a shard is given up only when its reconcile has ended, and being told to end is no failure', async () => {
  const t = await shardScene()
  const aborted = gate()
  await t.join('a', {
    // On this clock, the wait for the reconcile never runs out.
    manager: { connectionClock: new ManualClock() },
    retry: { delays: [] },
    async reconcile(_, { signal }) {
      await new Promise((resolve) => signal.addEventListener('abort', resolve))
      await aborted.pass()
      throw new Error('The outside call was aborted')
    },
  })
  const name = t.nameIn(3)
  await t.add(name)
  await expect.poll(() => t.calls).toEqual([`a ${name}`])
  await t.join('b', { retry: { delays: [] } })
  await aborted.reached
  await t.untilHeldBy('aaba')
  expect(t.calls).toEqual([`a ${name}`])

  aborted.open()
  await t.is('Ready', name)
  expect([t.calls, (await t.get(name)).status.retryCount, await t.events()]).toEqual([
    [`a ${name}`, `b ${name}`],
    0,
    [],
  ])
})

test('a new owner whose watches are stuck sees what the old one wrote before its first reconcile', async () => {
  const t = await shardScene()
  const a = await t.join('a', { shards: 2 })
  await t.untilHeldBy('aa')
  const b = await t.join('b', { shards: 2 })
  await t.untilHeldBy('ab')
  const [name, other] = [t.nameIn(0, 2), t.nameIn(1, 2)]
  await t.add(name, { text: 'old' })
  await t.add(other)
  await t.is('Ready', name)
  await t.is('Ready', other)

  b.proxy.silenceWatches({ resource: ['widgets', 'configmaps'] })
  await t.edit('new', name)
  await expect.poll(async () => (await t.get(name)).status.text).toBe('new')
  t.seen.length = 0
  b.proxy.clearRequests()
  await a.manager.stop()
  await expect.poll(() => t.calls).toContain(`b ${name}`)
  await t.quiet()
  expect(t.seen.filter(({ metadata }) => metadata.name === name).map(({ status }) => status.text)).toEqual([
    'new',
  ])
  expect(objectWrites(b)).toEqual([])
})

test.each([
  ['plain leader election', 'four shards', { shards: 1 }, {}],
  ['four shards', 'plain leader election', {}, { shards: 1 }],
  ['four shards', 'three', {}, { shards: 3 }],
  ['a sharded controller', 'the same one unsharded', {}, { sharded: false }],
])('while replicas with %s work, those with %s wait for the last of them', async (_, __, before, after) => {
  const t = await shardScene()
  const a = await t.join('a', before)
  await t.addAll()
  const b = await t.join('b', before)
  await t.untilWaiting('b')
  if (before.shards !== 1) await t.untilHeldBy('aabb')
  await a.manager.stop()
  await expect.poll(() => new Set(t.calls.filter((call) => call.startsWith('b'))).size).toBe(names.length)

  const c = await t.join('c', after)
  await expect.poll(() => c.proxy.count({ verb: 'get', resource: 'leases', code: 200 })).toBeGreaterThan(0)
  await t.add('later')
  await t.is('Ready', 'later')
  expect([
    t.calls.filter((call) => call.startsWith('c')),
    c.proxy.count({ verb: 'write', resource: 'leases' }),
  ]).toEqual([[], 0])
  const { holderIdentity: holder } = (await t.client.get(Lease, 'widgets')).spec
  expect(t.logs.filter(({ msg }) => msg.startsWith('Standing by'))).toMatchObject([{ holder }])
  await b.manager.stop()
  await expect.poll(() => t.calls.filter((call) => call.startsWith('c'))).toHaveLength(names.length + 1)
})

test('the main Lease stays taken when one of two sharded replicas leaves', async () => {
  const t = await shardScene()
  const a = await t.join('a')
  await t.untilHeldBy('aaaa')
  await t.join('b')
  await t.untilHeldBy('aabb')
  await t.join('c', { shards: 1 })
  await t.untilWaiting('c')
  await a.manager.stop()
  await t.addAll()
  expect(new Set(t.calls.map((call) => call[0]))).toEqual(new Set('b'))
})

describe('a replica that may have lost a Lease', () => {
  test('starts no write and no reconcile when it thaws, though no timer has told it yet', async () => {
    const t = await shardScene()
    let frozenMs = 0
    const connectionClock = { ...systemClock, monotonic: () => systemClock.monotonic() + frozenMs }
    const slow = gate()
    const reconcile = async (widget, ctx) => (await slow.pass(), publish(widget, ctx))
    const a = await t.join('a', { concurrency: 1, reconcile, manager: { connectionClock } })
    await t.add('first')
    await slow.reached
    await t.add('second')
    await expect.poll(() => a.manager.activity().queued).toBe(1)
    frozenMs = 50 * 60_000
    slow.open()
    await expect.poll(() => a.manager.activity()).toMatchObject({ queued: 0, running: 0 })
    expect([t.calls, objectWrites(a)]).toEqual([['a first'], []])
  })

  test.each(['widgets', 'widgets-shard-2'])('stops when someone takes %s', async (name) => {
    const t = await shardScene()
    const a = await t.join('a', { election: { ...slowLease, retryPeriod: '200ms' } })
    await t.untilHeldBy('aaaa')
    await t.client.patch(Lease, name, { spec: { holderIdentity: 'someone' } })
    await expect(a.manager.stopped).rejects.toThrow(`Lost the lease ${name},`)
    expect(await metric(a.manager, 'leader_election_master_status')).toBe(0)
  })
})

test.each([
  ['sharded: false', { sharded: false }],
  ['limits', { limits: [{ pool: 'all', max: 100, holds: () => false }] }],
])('a controller with %s runs wholly on the first shard, and so do its sources', async (_, options) => {
  const t = await shardScene()
  const sourcesOn: string[] = []
  const join = (identity) => t.join(identity, { ...options, sources: [() => void sourcesOn.push(identity)] })
  const a = await join('a')
  await t.untilHeldBy('aaaa')
  await join('b')
  await t.untilHeldBy('aabb')
  await t.addAll()
  expect([t.calls.toSorted(), sourcesOn]).toEqual([names.map((name) => `a ${name}`), ['a']])
  await a.manager.stop()
  await expect.poll(() => t.calls.slice(names.length).sort()).toEqual(names.map((name) => `b ${name}`))
  expect(sourcesOn).toEqual(['a', 'b'])
})

test('a source runs on each replica, and queues only the objects that are held there', async () => {
  const t = await shardScene()
  const enqueues = {}
  const join = (identity) =>
    t.join(identity, { sources: [({ enqueue }) => void (enqueues[identity] = enqueue)] })
  await join('a')
  await t.untilHeldBy('aaaa')
  await join('b')
  await t.untilHeldBy('aabb')
  await t.addAll()
  await t.quiet()
  t.calls.length = 0
  enqueues.b(t.nameIn(0))
  enqueues.b()
  await t.quiet()
  expect(t.calls.toSorted()).toEqual(names.filter((name) => t.shard(name) >= 2).map((name) => `b ${name}`))
})

test('a parked object and a planned retry move with their shard', async () => {
  const t = await shardScene()
  const [parked, failing] = [t.nameIn(2), t.nameIn(3)]
  let isBroken = true
  const reconcile = (widget, ctx) => {
    if (!isBroken) return publish(widget, ctx)
    throw widget.metadata.name === parked ? new CapacityError('full', { pool: 'disks' }) : new Error('down')
  }
  const options = { reconcile, retry: { delays: ['1m'] } }
  const a = await t.join('a', options)
  await Promise.all([t.add(parked), t.add(failing)])
  await t.is('Capacity', parked)
  await t.untilRetryCount(1, failing)
  const b = await t.join('b', options)
  const parkedOn = ({ manager }) => metric(manager, 'evenkeel_parked_objects')
  await expect.poll(() => Promise.all([a, b].map(parkedOn))).toEqual([0, 1])
  await t.untilHeldBy('aabb')
  await expect.poll(() => b.manager.inspect().find(({ name }) => name === failing).busy).toBe(true)
  await t.quiet()
  expect([objectWrites(b), t.calls.slice(2)]).toEqual([[], [`b ${parked}`]])

  isBroken = false
  await t.clock.advance('2m')
  await t.is('Ready', parked)
  await t.is('Ready', failing)
  expect(t.calls.slice(3).sort()).toEqual([`b ${parked}`, `b ${failing}`].sort())
})

test('objects on two replicas share a target while they agree, and one waits and says why when they do not', async () => {
  const t = await shardScene()
  const options = {
    async reconcile({ spec: { text } }, ctx) {
      await ctx.apply(ConfigMap, { metadata: { name: 'shared' }, data: { text } }, { owner: false })
    },
  }
  await t.join('a', options)
  await t.untilHeldBy('aaaa')
  await t.join('b', options)
  await t.untilHeldBy('aabb')
  const [holder, other] = [t.nameIn(0), t.nameIn(3)]
  for (const name of [holder, other]) await t.add(name, { text: 'one' }).then(() => t.is('Ready', name))

  await t.edit('two', other)
  await expect.poll(() => t.logs.at(-1).error).toContain('on another replica')
  expect((await t.client.get(ConfigMap, 'shared')).data).toEqual({ text: 'one' })
  await t.edit('two', holder)
  await t.is('Ready', other)
  expect((await t.client.get(ConfigMap, 'shared')).data).toEqual({ text: 'two' })
})

test.each([
  ['is watched', [ConfigMap], false],
  ['is watched, while the holder was down', [ConfigMap], true],
  ['is not watched', [], false],
])(
  'a target that %s passes to another replica once its holder no longer applies it',
  async (_, owns, restarts) => {
    const t = await shardScene()
    const options = {
      owns,
      rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'create', 'patch'] }],
      async reconcile({ spec: { text } }, ctx) {
        if (text !== 'none')
          await ctx.apply(ConfigMap, { metadata: { name: 'shared' }, data: { text } }, { owner: false })
      },
    }
    const a = await t.join('a', options)
    await t.untilHeldBy('aaaa')
    const [holder, other] = [t.nameIn(0), t.nameIn(3)]
    await t.add(holder, { text: 'one' }).then(() => t.is('Ready', holder))
    if (restarts) {
      await a.manager.stop()
      await t.edit('none', holder)
      await t.join('a', options)
      await t.untilHeldBy('aaaa')
    }
    await t.join('b', options)
    await t.untilHeldBy('aabb')
    t.skipRetryWaits()
    await t.add(other, { text: 'two' })
    if (!restarts) {
      await t.is('Transient', other)
      await t.edit('none', holder)
    }
    await t.is('Ready', other)
    expect((await t.client.get(ConfigMap, 'shared')).data).toEqual({ text: 'two' })
  },
)

test('why names the replica that has the object, or says that none has', async () => {
  const t = await shardScene()
  const a = await t.join('a')
  await t.untilHeldBy('aaaa')
  const b = await t.join('b')
  await t.untilHeldBy('aabb')
  const name = t.nameIn(3)
  await t.add(name)
  const args = [
    main,
    'why',
    `${Widget.plural}.${Widget.group}/${name}`,
    '-n',
    t.namespace,
    '--kubeconfig',
    t.kubeconfig,
  ]
  const why = async () => (await promisify(execFile)(process.execPath, args)).stdout
  const stdout = await why()
  expect(stdout).toMatch(
    new RegExp(`Shard +Lease ${t.namespace}/widgets-shard-3, which b last renewed \\S+ ago\n`),
  )
  expect(stdout.match(/Lease /g)).toHaveLength(1)

  for (const { manager } of [a, b]) await manager.stop()
  expect(await why()).toContain(`${t.namespace}/widgets-shard-3, which no replica holds`)
})
