// What keeps a shard's healthy objects served when a reconcile hangs, a list fails or the API server is away.
import { setImmediate } from 'node:timers/promises'
import { describe, expect, onTestFinished, test } from 'vitest'
import { defineController } from 'evenkeel'
import { ConfigMap, Lease, Namespace, Secret } from 'evenkeel/kinds'
import { ManualClock } from 'evenkeel/observe'
import { faults } from 'evenkeel/testing'
import { shardOf } from '../../src/runtime/leader/shard-names.js'
import { gate, metric, publish } from '../runtime/support.js'
import { names, objectWrites, shardScene } from './support/shard-scene.js'

const never = () => new Promise(() => {})
const said = (t, words: string) => t.logs.filter(({ msg }) => msg.startsWith(words))

/** The election's time moves only when a test says so, and no request of a controller times out by that. */
function onManualClock() {
  const clock = new ManualClock()
  const skipping = setInterval(() => clock.skip('retry'), 50)
  onTestFinished(() => clearInterval(skipping))
  return { clock, manager: { connectionClock: clock, requestTimeout: '10h', watchTimeout: '10h' } }
}

/** Edits these objects, and waits until the edit has been served. */
async function expectServed(t, text: string, served = names) {
  await Promise.all(served.map((name) => t.edit(text, name)))
  for (const name of served) await expect.poll(async () => (await t.get(name)).status?.text).toBe(text)
}

/** A reconcile that ignores its signal, for an object whose text is `slow`. */
function slowly(then = publish) {
  const slow = gate()
  onTestFinished(slow.open)
  const reconcile = async (widget, ctx) =>
    widget.spec.text === 'slow' ? (await slow.pass(), then(widget, ctx)) : publish(widget, ctx)
  return { slow, reconcile }
}

const slowName = (t, shard: number) => t.nameIn(shard, 4, 'slow-')

describe('a reconcile that does not end', () => {
  async function keepShard(options = {}) {
    const t = await shardScene()
    const { clock, manager } = onManualClock()
    const { slow, reconcile } = slowly(() => Promise.reject(new Error('The outside call was aborted')))
    let signal
    const a = await t.join('a', {
      ...{ manager, ...options },
      reconcile: (widget, ctx) => (
        widget.spec.text === 'slow' && (signal ??= ctx.signal),
        reconcile(widget, ctx)
      ),
    })
    await t.addAll()
    const name = slowName(t, 3)
    await t.add(name, { text: 'slow' })
    await slow.reached
    await t.join('b')
    await t.untilHeldBy('aaba')
    await expect.poll(() => signal.aborted).toBe(true)
    await clock.advance('5s')
    return { t, a, slow, name }
  }

  test('keeps its shard at work where it is, and another shard goes instead', async () => {
    const { t, name } = await keepShard()
    await t.untilHeldBy('abba')
    await expectServed(t, 'later')
    expect(t.calls.filter((call) => call.endsWith(name))).toEqual([`a ${name}`])
    expect(said(t, 'Keeping a shard')).toMatchObject([{ name: 'widgets-shard-3' }])
  })

  test('spends no attempt if it fails long after it was told to end, and its shard can move again', async () => {
    const { t, slow, name } = await keepShard({ retry: { delays: [] } })
    await t.untilHeldBy('abba')
    await expectServed(t, 'later')
    slow.open()
    await expect
      .poll(() => t.logs)
      .toContainEqual(
        expect.objectContaining({ object: expect.stringContaining(name), class: expect.any(String) }),
      )
    expect(t.logs.find(({ error }) => error?.includes('outside call')).class).toBe('Transient')
    await t.join('c')
    await t.join('d')
    await expect.poll(async () => [...(await t.holders())].sort().join('')).toBe('abcd')
  })
})

test('a shard whose reconciles are all slow waits longer at the next try, and so moves', async () => {
  const t = await shardScene()
  const { clock, manager } = onManualClock()
  const gates = { first: gate(), second: gate() }
  onTestFinished(() => Object.values(gates).forEach(({ open }) => open()))
  await t.join('a', { shards: 2, manager, reconcile: ({ spec }) => gates[spec.text].pass() })
  await t.add(t.nameIn(1, 2, 'first-'), { text: 'first' })
  await gates.first.reached
  await t.join('b', { shards: 2 })
  await expect.poll(() => clock.pending()).toContain(5000)
  await clock.advance('5s')
  await t.add(t.nameIn(1, 2, 'second-'), { text: 'second' })
  await gates.second.reached

  gates.first.open()
  await expect.poll(() => clock.pending()).toContain(10_000)
  await clock.advance('9s')
  gates.second.open()
  await t.untilHeldBy('ab')
  expect(said(t, 'Keeping a shard')).toHaveLength(1)
})

describe('at SIGTERM', () => {
  test('idle shards pass on at once, and a busy one when its reconcile has ended', async () => {
    const t = await shardScene()
    const { slow, reconcile } = slowly()
    const a = await t.join('a', { reconcile, manager: { shutdownTimeout: '10m' } })
    await t.addAll()
    await t.join('b')
    await t.untilHeldBy('aabb')
    const name = slowName(t, 1)
    await t.add(name, { text: 'slow' })
    await slow.reached

    const stopping = a.manager.stop()
    await t.untilHeldBy('babb')
    await expectServed(
      t,
      'meanwhile',
      names.filter((each) => t.shard(each) !== 1),
    )
    expect(t.calls).not.toContain(`b ${name}`)
    slow.open()
    await stopping
    await t.untilHeldBy('bbbb')
    await expectServed(t, 'after')
  })

  test('the last replica keeps out those with another split until its reconciles have ended', async () => {
    const t = await shardScene()
    const { slow, reconcile } = slowly()
    const a = await t.join('a', { reconcile, manager: { shutdownTimeout: '10m' } })
    await t.add(slowName(t, 2), { text: 'slow' })
    await slow.reached
    const stopping = a.manager.stop()
    await t.untilHeldBy('--a-')
    expect((await t.client.get(Lease, 'widgets')).spec.holderIdentity).toBe('evenkeel-4-shards')
    slow.open()
    await stopping
    expect((await t.client.get(Lease, 'widgets')).spec.holderIdentity).toBe('')
  })

  test('a reconcile that is past its deadline costs only its own shard, and is not waited for', async () => {
    const t = await shardScene()
    const { slow, reconcile } = slowly(never)
    const a = await t.join('a', { reconcile, timeout: '1s', manager: { shutdownTimeout: '1h' } })
    await t.join('b')
    await t.untilHeldBy('aabb')
    const name = slowName(t, 0)
    await t.add(name, { text: 'slow' })
    await slow.reached
    await t.clock.advance('1s')
    await t.is('Retriable', name)
    await a.manager.stop()
    await t.untilHeldBy('abbb')
  })
})

describe('a list that fails', () => {
  const broken = faults.status({ code: 500, message: 'conversion webhook for example.com/v1 failed' })
  const listOf = (resource) => ({ resource, verb: ['list', 'watch'] })

  test("of a replica's own kind makes it give up its shards, until it can list again", async () => {
    const t = await shardScene()
    const { clock, manager } = onManualClock()
    const a = await t.join('a', { manager })
    await t.addAll()
    const b = await t.join('b')
    await t.untilHeldBy('aabb')
    const failing = a.proxy.inject(listOf('widgets'), broken)
    await b.manager.stop()
    await t.untilHeldBy('aaaa')
    const isFailing = () => metric(a.manager, 'evenkeel_list_failing')
    await expect.poll(async () => (await clock.advance('2s'), isFailing())).toBe(1)
    await t.untilHeldBy('----')
    expect(await metric(a.manager, 'leader_election_master_status')).toBe(0)

    await t.join('c')
    await t.untilHeldBy('cccc')
    await expectServed(t, 'meanwhile')
    failing.remove()
    await expect.poll(async () => (await clock.advance('2s'), isFailing())).toBe(0)
    await expect.poll(async () => [...(await t.holders())].sort().join('')).toBe('aacc')
    await expectServed(t, 'after')
  })

  async function twoNamespaces(options = {}) {
    const t = await shardScene()
    const { clock, manager } = onManualClock()
    const far = `${t.namespace}-far`
    await t.client.create(Namespace, { metadata: { name: far } })
    const namespaces = [t.namespace, far]
    const a = await t.join('a', { ...options, manager: { namespaces } })
    await t.addAll()
    await Promise.all(names.map((name) => t.add(name, {}, { namespace: far })))
    const b = await t.join('b', { ...options, manager: { ...manager, namespaces } })
    await t.untilHeldBy('aabb')
    await expectServed(t, 'before')
    const failing = b.proxy.inject({ ...listOf('widgets'), namespace: far }, broken)
    await a.manager.stop()
    await t.untilHeldBy('bbbb')
    const isFailing = () => metric(b.manager, 'evenkeel_list_failing')
    await expect.poll(async () => (await clock.advance('2s'), isFailing())).toBe(1)
    /** The objects in the failing namespace that have come from the other replica. */
    const moved = names
      .filter((name) => shardOf(`${far}/${name}`, 4) < 2)
      .map((name) => ({ namespace: far, name }))
    return { t, b, clock, failing, moved }
  }

  test('in one watched namespace holds up only the objects there', async () => {
    const { t, b, clock, failing, moved } = await twoNamespaces()
    await expectServed(t, 'later')
    expect(await t.holders()).toBe('bbbb')
    for (const { namespace, name } of moved) expect(b.proxy.count({ namespace, name })).toBe(0)
    await Promise.all(moved.map((address) => t.edit('after', address)))
    failing.remove()
    for (const address of moved)
      await expect
        .poll(async () => (await clock.advance('1s'), (await t.get(address)).status?.text))
        .toBe('after')
  })

  test('in one watched namespace holds up a controller whose limit counts the objects there too', async () => {
    const { t, clock, failing } = await twoNamespaces({
      limits: [{ pool: 'all', max: 100, holds: () => false }],
    })
    expect(t.calls.filter((call) => call.startsWith('b '))).toEqual([])
    failing.remove()
    await clock.advance('1m')
    await expectServed(t, 'later')
  })

  test('in every watched namespace makes a replica give up its shards, until it can list one', async () => {
    const t = await shardScene()
    const { clock, manager } = onManualClock()
    const namespaces = [t.namespace, `${t.namespace}-far`]
    await t.client.create(Namespace, { metadata: { name: namespaces[1] } })
    const a = await t.join('a', { manager: { ...manager, namespaces } })
    await t.addAll()
    const b = await t.join('b')
    await t.untilHeldBy('aabb')
    const [near] = namespaces.map((namespace) => a.proxy.inject({ ...listOf('widgets'), namespace }, broken))
    await b.manager.stop()
    await expect.poll(async () => (await clock.advance('2s'), t.holders())).toBe('----')
    near.remove()
    await expect.poll(async () => (await clock.advance('2s'), t.holders())).toBe('aaaa')
    await expectServed(t, 'after')
  })

  test("of one controller's kind holds up no other controller", async () => {
    const t = await shardScene()
    const { clock, manager } = onManualClock()
    const also = [defineController(Secret, { reconcile() {} })]
    const a = await t.join('a', { also })
    await t.addAll()
    const b = await t.join('b', { also, manager })
    await t.untilHeldBy('aabb')
    b.proxy.inject(listOf('secrets'), broken)
    await a.manager.stop()
    await expect
      .poll(
        async () => (
          await clock.advance('2s'),
          metric(b.manager, 'evenkeel_list_failing', { resource: 'secrets' })
        ),
      )
      .toBe(1)
    await expectServed(t, 'later')
    expect(await t.holders()).toBe('bbbb')
  })

  test("or hangs, of a child's kind, holds up no object for long", async () => {
    const t = await shardScene()
    const { clock, manager } = onManualClock()
    const a = await t.join('a')
    await t.addAll()
    const b = await t.join('b', { manager })
    await t.untilHeldBy('aabb')
    const held = b.proxy.hold(listOf('configmaps'))
    await a.manager.stop()
    await t.untilHeldBy('bbbb')
    await expect.poll(() => held.hits).toBeGreaterThan(0)
    await expect.poll(() => metric(b.manager, 'leader_election_master_status')).toBe(5)
    await clock.advance('15s')
    await expectServed(t, 'later')
  })
})

describe('an outage past the renew deadline', () => {
  const election = { leaseDuration: '150s', renewDeadline: '100s', retryPeriod: '2s' }
  const isStopped = ({ manager }) =>
    Promise.race([manager.stopped.then(() => true, String), setImmediate(false)])
  const leases = ({ manager }) => metric(manager, 'leader_election_master_status')

  /** Fails the renewals of these replicas until their Leases have run out. */
  async function cutOff(clock, ...replicas) {
    const outages = replicas.map(({ proxy }) => proxy.inject({ resource: 'leases' }, faults.lostRequest()))
    await expect
      .poll(async () => (await clock.advance('10s'), Promise.all(replicas.map(leases))))
      .toEqual(replicas.map(() => 0))
    return outages
  }

  test('ends no replica, and each takes its own shards again', async () => {
    const t = await shardScene()
    const { clock, manager } = onManualClock()
    const a = await t.join('a', { manager, election })
    await t.addAll()
    const b = await t.join('b', { manager, election })
    await t.untilHeldBy('aabb')
    await expect.poll(() => Promise.all([a, b].map(leases))).toEqual([3, 2])
    const outages = await cutOff(clock, a, b)
    await expect.poll(() => said(t, 'Waiting for the lease')).toHaveLength(4)
    await clock.advance('5m')
    t.logs.length = 0

    // The first to come back finds the other's Leases unchanged for longer than their duration.
    outages[1].remove()
    await expect.poll(async () => (await clock.advance('250ms'), leases(b))).toBe(2)
    const { annotations } = (await t.client.get(Lease, 'widgets')).metadata
    expect(annotations['evenkeel.dev/members']).toMatch(/ a\n.* b$/)
    outages[0].remove()
    await expect.poll(async () => (await clock.advance('250ms'), leases(a))).toBe(3)
    expect(said(t, 'Took a shard').map(({ name }) => name.at(-1))).toEqual(['2', '3', '0', '1'])
    await expectServed(t, 'after')
    expect([await t.holders(), await isStopped(a), await isStopped(b)]).toEqual(['aabb', false, false])
  })

  test('aborts a reconcile, its request and the sources, and none of them goes on under a later Lease', async () => {
    const t = await shardScene()
    const { clock, manager } = onManualClock()
    const [errors, sources] = [[], []]
    const a = await t.join('a', {
      ...{ manager, election, sharded: false, retry: { delays: [] } },
      sources: [({ signal }) => void sources.push(signal)],
      async reconcile(widget, ctx) {
        if (t.calls.length > 1) return publish(widget, ctx)
        await ctx.get(ConfigMap, 'unanswered', { live: true }).catch((error) => errors.push(error.message))
        await ctx.get(ConfigMap, 'unanswered', { live: true }).catch((error) => errors.push(error.message))
        return publish(widget, ctx)
      },
    })
    const unanswered = a.proxy.hold({ name: 'unanswered' })
    await t.add()
    await unanswered.reached
    const [outage] = await cutOff(clock, a)
    await expect.poll(() => a.manager.activity().running).toBe(0)
    expect(errors).toEqual(Array(2).fill('This replica no longer holds the lease'))
    expect([objectWrites(a), sources.map(({ aborted }) => aborted)]).toEqual([[], [true]])

    outage.remove()
    await expect.poll(async () => (await clock.advance('250ms'), leases(a))).toBe(5)
    await t.is('Ready')
    expect([sources.map(({ aborted }) => aborted), await t.events()]).toEqual([[true, false], []])
  })

  test('ends a replica whose reconcile would outlast its Lease, and it never joins again meanwhile', async () => {
    const t = await shardScene()
    const { clock, manager } = onManualClock()
    const { slow, reconcile } = slowly()
    const a = await t.join('a', { manager, election, reconcile })
    await t.add('a', { text: 'slow' })
    await slow.reached
    const [outage] = await cutOff(clock, a)
    outage.remove()
    await clock.advance('30s')
    expect([await isStopped(a), said(t, 'Waiting for the lease').length]).toEqual([false, 1])
    await clock.advance('20s')
    await expect(a.manager.stopped).rejects.toThrow('Lost the lease')
    expect(objectWrites(a)).toEqual([])
  })
})
