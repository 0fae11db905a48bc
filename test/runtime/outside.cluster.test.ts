import { CapacityError, defineController, defineOutside, TerminalError, TransientError } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { ManualClock } from 'evenkeel/observe'
import { faults } from 'evenkeel/testing'
import { describe, expect, test } from 'vitest'
import { Account } from '../../src/runtime/features/outside/account.js'
import { metric, startScene } from '../support/scene.js'
import { Widget } from '../support/widget.js'

// The simulation in test/simulation has the crashes and the races. These tests have what a user sees.

/** A service with no lag, whose calls can be replaced one at a time. */
async function outsideScene(options = {}, controllerOptions = {}, kind = Widget) {
  const t = await startScene()
  const things = new Map<string, { text: string; token?: string }>()
  const calls: string[] = []
  const instead: Record<string, ((usual: () => unknown) => unknown) | undefined> = {}
  let made = 0
  const handler =
    (name: string, usual: (...args) => unknown) =>
    async (...args) => {
      calls.push(name)
      return (instead[name] ?? ((go) => go()))(() => usual(...args))
    }
  const thing = defineOutside(kind, {
    name: 'thing',
    create: handler(
      'create',
      ({ text }, { token }) => (things.set(`t${++made}`, { text, token }), `t${made}`),
    ),
    find: handler('find', ({ token }) => [...things].find(([, each]) => each.token === token)?.[0]),
    read: handler('read', (id) => structuredClone(things.get(id))),
    update: handler('update', (id, { text }) => Object.assign(things.get(id)!, { text })),
    delete: handler('delete', (id) => (calls.push(id), things.delete(id))),
    retain: ({ metadata }) => metadata.labels?.policy === 'retain',
    ...options,
  })
  const controller = defineController(kind, {
    outside: [thing],
    reads: [Secret],
    resync: 0,
    // The tests move the clock while requests are under way.
    timeout: '24h',
    async reconcile({ spec }, ctx) {
      const { id } = await ctx.ensure(thing, { text: spec.text })
      return { status: { id } }
    },
    ...controllerOptions,
  })
  const get = async (name = 'a') => (await t.client.get(Widget, name))!
  return {
    ...{ ...t, things, calls, instead, thing, controller, get },
    manager: await t.start(controller),
    add: (name = 'a', spec = {}, labels = {}) =>
      t.client.create(Widget, { metadata: { name, labels }, spec }),
    pass: async (duration: string) => (await t.quiet(), await t.clock.advance(duration), t.quiet()),
    synced: async () => (await get()).status?.conditions?.find(({ type }) => type === 'Synced'),
    /** Does what the command at the end of a message does. */
    obey(message: string) {
      const [, name = '', annotation = '', value] =
        /kubectl annotate widgets\S+ (\S+) -n \S+ (\S+)=(\S+)$/.exec(message)!
      return t.client.patch(Widget, name, { metadata: { annotations: { [annotation]: value } } })
    },
  }
}

const failing = (error: unknown) => () => Promise.reject(error)
const lostReply = (usual: () => unknown) => (usual(), Promise.reject(new Error('reset')))

test('it is made, updated on a difference, repaired at a poll and deleted, and a poll writes nothing', async () => {
  const t = await outsideScene()
  await t.add()
  await t.until(Widget, 'a', 'Ready')
  await t.client.patch(Widget, 'a', { spec: { text: 'second' } })
  await t.until(Widget, 'a', 'Ready')
  expect(t.calls).toEqual(['create', 'read', 'read', 'update', 'read'])
  await t.pass('1m')

  const [writes, calls] = [t.writes().length, t.calls.length]
  expect(t.clock.skip('requeue')).toBe(1)
  await t.quiet()
  expect([t.writes().length, t.calls.slice(calls)]).toEqual([writes, ['read']])

  t.things.get('t1')!.text = 'changed by hand'
  await t.pass('11m')
  expect(t.things.get('t1')?.text).toBe('second')
  t.things.clear()
  await t.pass('11m')
  expect((await t.get()).status?.id).toBe('t2')
  expect(await metric(t.manager, 'evenkeel_outside_drift_total')).toBe(2)
  expect(await metric(t.manager, 'evenkeel_outside_calls_total', { call: 'create' })).toBe(2)
  expect(await t.manager.registry.metrics()).toMatch(/time_to_ready_seconds_count\S+ 2/)

  await t.client.delete(Widget, 'a')
  await t.untilGone(Widget, 'a')
  expect(t.things.size).toBe(0)
})

test.for([
  ['fails', failing(new Error('Internal error')), 'The read of thing failed: Internal error'],
  ['hangs', () => new Promise(() => {}), 'The read of thing failed: no answer came within 1m'],
] as const)('a poll that %s leaves the owner Ready and not Synced', async ([, read, message]) => {
  const t = await outsideScene()
  await t.add()
  await t.until(Widget, 'a', 'Ready')
  t.instead.read = read
  await t.quiet()
  t.clock.skip('requeue')
  await expect.poll(() => t.calls.length).toBe(3)
  await t.clock.advance('1m')
  await expect.poll(t.synced).toMatchObject({ status: 'False', message })
  expect((await t.standing(Widget, 'a'))?.state).toBe('Ready')
  t.instead.read = undefined
  await t.pass('2m')
  await t.pass('2m')
  expect(await t.synced()).toMatchObject({ status: 'True' })
})

test('a wait holds although the code catches it, and prunes nothing', async () => {
  const t = await outsideScene(
    { ready: ({ text }) => text === 'first' },
    {
      owns: [{ kind: ConfigMap, prune: true }],
      async reconcile({ spec: { text } }, ctx) {
        if (await ctx.ensure(t.thing, { text }).catch(() => false))
          await ctx.apply(ConfigMap, { metadata: { name: 'a' } })
        return { prune: true }
      },
    },
  )
  await t.add()
  await t.until(Widget, 'a', 'Ready')
  await t.client.patch(Widget, 'a', { spec: { text: 'second' } })
  await t.until(Widget, 'a', 'Waiting for thing t1 to be ready')
  expect(await t.client.get(ConfigMap, 'a')).toBeDefined()
})

test.for([
  [3, {}],
  [1, { find: undefined }],
] as const)('a read that never shows anything stops the creates at %i', async ([creates, options]) => {
  const t = await outsideScene({ readsLag: 0, ...options })
  t.instead.read = t.instead.find = () => undefined
  await t.add()
  await t.until(Widget, 'a', 'OutcomeUnknown')
  expect(t.things.size).toBe(creates)
})

describe('an account', () => {
  test('pauses as a whole after a 429, and no other does', async () => {
    const t = await outsideScene({ account: ({ spec }) => spec.uses, readsLag: 0 })
    t.instead.create = failing(new Response('', { status: 429, headers: { 'retry-after': '20' } }))
    await t.add('a', { uses: 'one' })
    await expect.poll(() => t.calls).toEqual(['create'])
    t.instead.create = undefined
    await t.add('b', { uses: 'one' })
    await t.add('c', { uses: 'two' })
    await t.until(Widget, 'c', 'Ready')
    await t.pass('19s')
    await t.until(Widget, 'b', 'Throttled')
    expect(t.things.size).toBe(1)
    await t.pass('1s')
    for (const name of 'ab') await t.until(Widget, name, 'Ready')
    expect(await metric(t.manager, 'evenkeel_outside_calls_total', { result: 'throttled' })).toBe(1)
  })

  test('keeps to a rate that is lower than one reconcile needs', async () => {
    const t = await outsideScene({ rate: '6/m' })
    for (const name of 'ab') await t.add(name)
    for (const calls of [1, 2, 3, 4]) {
      await expect.poll(() => t.calls.length).toBe(calls)
      await expect.poll(() => calls === 4 || t.clock.pending().some((ms) => ms <= 10_000)).toBe(true)
      await t.clock.advance('10s')
    }
    for (const name of 'ab') await t.until(Widget, name, 'Ready')
  })

  test.for([
    ['find', {}],
    ['no find', { find: undefined }],
  ] as const)('that is full parks its objects, with %s', async ([, options]) => {
    const t = await outsideScene(options)
    t.instead.create = failing(new CapacityError('No room'))
    await t.add()
    await t.pass('10s')
    await t.until(Widget, 'a', 'Waiting for room in pool thing')
    t.instead.create = undefined
    await t.pass('30s')
    await t.pass('5s')
    await t.until(Widget, 'a', 'Ready')
  })

  test.for(['one', undefined])('that was %s and has changed gets no call but find', async (uses) => {
    const t = await outsideScene({ account: ({ spec }) => spec.uses, readsLag: 0 })
    await t.add('a', { uses })
    await t.until(Widget, 'a', 'Ready')
    // The other account has a resource of the same id.
    t.things.set('t1', { text: 'theirs' })
    t.calls.length = 0
    await t.client.patch(Widget, 'a', { metadata: { annotations: null }, spec: { uses: 'two' } })
    await t.until(Widget, 'a', 'AccountChanged')
    expect(await t.synced()).toMatchObject({ status: 'False', reason: 'AccountChanged' })
    await t.client.delete(Widget, 'a')
    await t.quiet()
    await t.until(Widget, 'a', 'AccountChanged')
    expect([...new Set(t.calls)]).toEqual(['find'])
  })

  test('may get a new name, if find still leads to the resource', async () => {
    const t = await outsideScene({ account: ({ spec }) => spec.uses })
    await t.add('a', { uses: 'one' })
    await t.until(Widget, 'a', 'Ready')
    await t.client.patch(Widget, 'a', { spec: { uses: 'two' } })
    await t.until(Widget, 'a', 'Ready')
    expect(t.calls).toEqual(['create', 'read', 'find', 'read'])
  })

  test('gives an owner one place in its queue, however often it asks', () => {
    const account = new Account({ clock: new ManualClock(), random: () => 0 }, 10_000)
    account.throttled(5000)
    expect([...'aaab'].map((owner) => account.sendAway(owner))).toEqual([5000, 5000, 5000, 15_000])
  })

  test.for([
    ['create', (things) => things.clear()],
    ['update', (things) => (things.get('t1').text = 'changed by hand')],
  ] as const)('that refuses the %s of a repair leaves the owner not Ready', async ([handler, spoil]) => {
    const t = await outsideScene({ readsLag: 0 })
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    spoil(t.things)
    t.instead[handler] = failing(new Response('', { status: 429, headers: { 'retry-after': '3000' } }))
    await t.pass('11m')
    expect((await t.standing(Widget, 'a'))?.state).toBe('Reconciling')
  })
})

describe('with neither find nor idempotent', () => {
  test.for([{}, { retry: { delays: ['1s', '1s'] } }])(
    'an unknown outcome Stalls the owner until a person does as it says, with %j',
    async (options) => {
      const t = await outsideScene({ find: undefined }, options)
      t.instead.create = lostReply
      await t.add()
      await t.pass('5m')
      const { message } = await t.until(Widget, 'a', 'OutcomeUnknown')
      expect(t.calls).toEqual(['create'])
      t.things.clear()
      t.instead.create = undefined
      await t.obey(message)
      await t.pass('1m')
      await t.until(Widget, 'a', 'Ready')
      expect(Object.keys((await t.get()).metadata.annotations!)).toEqual(['evenkeel.dev/outside'])
    },
  )

  test.for([
    ['the intent', { subresource: '' }, faults.lostReply()],
    ['the id', { subresource: 'status' }, faults.unavailable()],
  ] as const)('a failed write of %s needs no person', async ([, match, fault]) => {
    const t = await outsideScene({ find: undefined })
    t.skipRetryWaits()
    t.proxy.inject({ verb: 'write', resource: 'widgets', ...match }, fault, { times: 1 })
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    expect(t.things.size).toBe(1)
  })

  test('an annotation and a finalizer that were dropped come back', async () => {
    const t = await outsideScene({ find: undefined })
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    await t.client.patch(Widget, 'a', { metadata: { annotations: null, finalizers: null } })
    await expect.poll(async () => (await t.get()).metadata.finalizers).toEqual(['evenkeel.dev/outside'])
    expect(t.things.size).toBe(1)
  })
})

describe('a request to forget', () => {
  const forget = { metadata: { annotations: { 'evenkeel.dev/forget': 'thing' } } }

  test.for([
    ['the id', { subresource: 'status' }, faults.unavailable()],
    ['the entry', { subresource: '' }, faults.lostReply()],
  ] as const)('outlasts a failed write of %s', async ([, match, fault]) => {
    const t = await outsideScene({ readsLag: 0 })
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    await t.manager.stop()
    await t.client.delete(Widget, 'a')
    await t.client.patch(Widget, 'a', forget)
    t.skipRetryWaits()
    t.proxy.inject({ verb: 'write', resource: 'widgets', ...match }, fault, { times: 1 })
    await t.start(t.controller)
    await t.untilGone(Widget, 'a')
    expect(t.things.size).toBe(1)
  })

  test('changes the token, so that find does not lead back', async () => {
    const t = await outsideScene({ update: undefined, readsLag: 0 })
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    await t.client.patch(Widget, 'a', { spec: { text: 'second' } })
    await t.until(Widget, 'a', 'Immutable')
    await t.client.patch(Widget, 'a', forget)
    await t.until(Widget, 'a', 'Ready')
    await t.client.delete(Widget, 'a')
    await t.untilGone(Widget, 'a')
    expect([...t.things.keys()]).toEqual(['t1'])
    await expect.poll(t.events).toContainEqual(expect.stringContaining('leaves behind thing t1'))
  })

  test('waits for the deletion while the owner is Ready', async () => {
    const t = await outsideScene({ find: undefined })
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    await t.client.patch(Widget, 'a', forget)
    await t.pass('11m')
    await t.client.delete(Widget, 'a')
    await t.untilGone(Widget, 'a')
    expect([...t.things.keys()]).toEqual(['t1'])
  })

  test('is quoted for the shell', async () => {
    const reconcile = (_, ctx) => ctx.ensure(t.thing, {}, { key: "$(a)'b" })
    const t = await outsideScene({ find: undefined }, { reconcile })
    t.instead.create = lostReply
    await t.add()
    await t.pass('5m')
    expect((await t.until(Widget, 'a', 'OutcomeUnknown')).message).toContain(`forget='thing/$(a)'\\''b'`)
  })
})

describe('a deletion', () => {
  test.for([
    ['connect', new TerminalError('No credentials')],
    ['create', new CapacityError('No room')],
    ['create', new Error('The password open sesame is wrong')],
  ] as const)('of an idempotent resource in doubt outlasts a failed %s', async ([handler, error]) => {
    const connect = () => t.instead.connect?.(() => {})
    const reconcile = async (_, ctx) => void (await ctx.ensure(t.thing, { text: 'open sesame' }))
    const t = await outsideScene({ find: undefined, idempotent: true, connect }, { reconcile })
    t.instead.create = lostReply
    await t.add()
    await t.until(Widget, 'a', 'Retriable')
    t.instead[handler] = failing(error)
    await t.client.delete(Widget, 'a')
    await t.quiet()
    expect((await t.get()).metadata.finalizers).toHaveLength(1)
    expect(JSON.stringify([t.logs, await t.get()])).not.toContain('sesame')
  })

  test('of a long list gives its worker up in between', async () => {
    const keys = Array.from({ length: 20 }, (_, index) => `k${index}`)
    const reconcile = async (_, ctx) => {
      for (const key of keys) await ctx.ensure(t.thing, { text: key }, { key })
    }
    const t = await outsideScene({}, { reconcile })
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    await t.client.delete(Widget, 'a')
    await t.until(Widget, 'a', 'Deleting')
    expect(t.things.size).toBeGreaterThan(0)
    await t.pass('1s')
    await t.untilGone(Widget, 'a')
    expect(t.things.size).toBe(0)
  })

  test('ends although two controllers each retain a resource', async () => {
    const controllerOf = (name: string) => {
      const handlers = { create: () => name, find: () => undefined, read: () => ({}), delete() {} }
      const resource = defineOutside(ConfigMap, { name, retain: () => true, ...handlers })
      const reconcile = async (_, ctx) => void (await ctx.ensure(resource, {}))
      return defineController(ConfigMap, { name, selector: 'ours', outside: [resource], reconcile })
    }
    const t = await startScene()
    t.skipRetryWaits()
    await t.start([controllerOf('one'), controllerOf('two')])
    await t.client.create(ConfigMap, { metadata: { name: 'a', labels: { ours: '' } } })
    const record = async () =>
      (await t.client.get(ConfigMap, 'a'))?.metadata.annotations?.['evenkeel.dev/outside']
    await expect.poll(record).toMatch(/claims.*claims/)
    await t.client.delete(ConfigMap, 'a')
    await t.untilGone(ConfigMap, 'a')
  })

  test('follows the cleanup, and goes in the reverse order of creation', async () => {
    const t = await outsideScene(
      {},
      {
        finalizer: { name: 'example.com/first', cleanup: () => void t.calls.push('the cleanup') },
        async reconcile(_, ctx) {
          await Promise.all(['z', 'a', 'm'].map((key) => ctx.ensure(t.thing, { text: key }, { key })))
        },
      },
    )
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    await t.client.delete(Widget, 'a')
    await t.untilGone(Widget, 'a')
    expect(t.calls.filter((call) => call.startsWith('t'))).toEqual(['the cleanup', 't3', 't2', 't1'])
  })

  test('takes a second resource with it, which a frozen leader has made with the token', async () => {
    const t = await outsideScene({ readsLag: 0 })
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    t.things.set('late', t.things.get('t1')!)
    await t.client.delete(Widget, 'a')
    await t.untilGone(Widget, 'a')
    expect(t.things.size).toBe(0)
  })

  test.for(['forgotten', 'retained'])(
    'names the missing Secret, and needs none for what is %s',
    async (way) => {
      const t = await outsideScene({ connect: async (_, ctx) => (await ctx.get(Secret, 'cloud')).data })
      await t.client.create(Secret, { metadata: { name: 'cloud' } })
      await t.add()
      await t.until(Widget, 'a', 'Ready')
      await t.client.delete(Secret, 'cloud')
      await t.client.delete(Widget, 'a')
      const { message } = await t.until(Widget, 'a', 'Retriable')
      expect(message).toContain('Restore Secret cloud, or to leave the resource behind, run: kubectl')
      if (way === 'forgotten') await t.obey(message)
      else await t.client.patch(Widget, 'a', { metadata: { labels: { policy: 'retain' } } })
      await t.untilGone(Widget, 'a')
      expect(t.things.size).toBe(1)
    },
  )

  test('ends if an idempotent create has always been refused', async () => {
    const t = await outsideScene({ find: undefined, idempotent: true })
    t.instead.create = failing(new TerminalError('No such region'))
    await t.add()
    await t.until(Widget, 'a', 'The create of thing failed: No such region')
    await t.client.delete(Widget, 'a')
    await t.untilGone(Widget, 'a')
  })

  test('waits for a resource that the controller no longer declares', async () => {
    const t = await outsideScene()
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    await t.manager.stop()
    await t.client.delete(Widget, 'a')
    await t.start(defineController(Widget, { outside: [{ ...t.thing, name: 'other' }], reconcile() {} }))
    await t.obey((await t.until(Widget, 'a', 'UnknownResource')).message)
    await t.untilGone(Widget, 'a')
  })
})

describe('adopt', () => {
  const adopt = ({ spec }) => spec.uses

  test('takes an id that exists and is free, and a read-only owner changes nothing', async () => {
    const t = await outsideScene({ adopt, readOnly: ({ metadata }) => metadata.name === 'reader' })
    t.things.set('old', { text: 'theirs' })
    await t.add('reader', { uses: 'old' })
    await t.until(Widget, 'reader', 'Ready')
    await t.add('a', { uses: 'old' })
    await t.add('b', { uses: 'none' })
    await t.until(Widget, 'a', 'HeldByAnother')
    await t.until(Widget, 'b', 'NotFound')
    for (const name of ['reader', 'b']) await t.client.delete(Widget, name)
    for (const name of ['reader', 'b']) await t.untilGone(Widget, name)
    expect([...t.things]).toEqual([['old', { text: 'theirs' }]])
    await t.pass('30s')
    await t.until(Widget, 'a', 'Ready')
    expect([...t.things]).toEqual([['old', { text: 'first' }]])
  })

  test('does not leave behind what the owner has made, unless a person says so', async () => {
    const t = await outsideScene({ adopt })
    t.things.set('old', { text: 'first' })
    await t.add()
    await t.until(Widget, 'a', 'Ready')
    await t.client.patch(Widget, 'a', { spec: { uses: 'old' } })
    await t.obey((await t.until(Widget, 'a', 'AlreadyCreated')).message)
    await expect.poll(async () => (await t.get()).status?.id).toBe('old')
  })

  test.for([true, false])('lets a read-only reference go when it is dropped. Seen: %s', async (isSeen) => {
    const t = await outsideScene({ adopt, readOnly: ({ spec }) => spec.uses !== undefined, readsLag: 0 })
    t.things.set('old', { text: 'theirs' })
    await t.add('a', { uses: 'old' })
    await t.until(Widget, 'a', 'Ready')
    if (!isSeen) await t.manager.stop()
    await t.client.patch(Widget, 'a', { spec: { uses: null } })
    if (isSeen) await expect.poll(async () => (await t.get()).status?.id).toBe('t1')
    await t.client.delete(Widget, 'a')
    if (!isSeen) await t.start(t.controller)
    await t.untilGone(Widget, 'a')
    expect([...t.things]).toEqual([['old', { text: 'theirs' }]])
  })

  test('gives way to a maker that has stored the same id meanwhile', async () => {
    const t = await outsideScene({ adopt })
    let open = () => {}
    const opened = new Promise<void>((resolve) => (open = resolve))
    const late = async (_, forward) => (await opened, forward())
    const held = t.proxy.inject({ subresource: 'status', name: 'maker' }, late, { times: 1 })
    await t.add('maker')
    await held.reached
    await t.add('a', { uses: 't1' })
    await t.until(Widget, 'a', 'Ready')
    open()
    await t.until(Widget, 'maker', 'Ready')
    await t.client.delete(Widget, 'a')
    await t.untilGone(Widget, 'a')
    expect(t.things.size).toBe(1)
  })

  test('keeps what it took while its maker did not know the id', async () => {
    const t = await outsideScene({ adopt })
    t.instead.create = lostReply
    await t.add('maker')
    await t.until(Widget, 'maker', 'Retriable')
    await t.add('a', { uses: 't1' })
    await t.until(Widget, 'a', 'Ready')
    await t.client.delete(Widget, 'maker')
    await t.untilGone(Widget, 'maker')
    expect(t.things.size).toBe(1)
  })
})

test('no value of a Secret that was read reaches a message or the log', async () => {
  const t = await outsideScene({ connect: (_, ctx) => ctx.get(Secret, 'cloud') })
  await t.client.create(Secret, { metadata: { name: 'cloud' }, stringData: { key: 'open sesame\n' } })
  t.instead.create = failing(new Error('The key open sesame, or open%20sesame, is wrong'))
  await t.add()
  await t.until(Widget, 'a', 'The create of thing failed: The key (hidden), or (hidden), is wrong')
  await t.quiet()
  expect(JSON.stringify([t.logs, await t.events(), await t.get()])).not.toContain('sesame')
})

test('an owner with no status of ours finds its resource again after a replace and a restart', async () => {
  const reconcile = async (_, ctx) => void (await ctx.ensure(t.thing, { text: 'a' }))
  const t = await outsideScene({ readsLag: 0 }, { reconcile, selector: 'ours' }, ConfigMap as never)
  await t.client.create(ConfigMap, { metadata: { name: 'a', labels: { ours: '' } } })
  await expect.poll(() => t.calls).toEqual(['create', 'read'])
  await t.client.patch(ConfigMap, 'a', { metadata: { annotations: null, finalizers: null } })
  await expect.poll(async () => (await t.client.get(ConfigMap, 'a'))?.metadata.finalizers).toHaveLength(1)
  await t.quiet()
  await t.manager.stop()
  t.calls.length = 0
  await t.start(t.controller)
  await expect.poll(() => t.calls).toEqual(['find', 'read'])
  await t.client.delete(ConfigMap, 'a')
  await t.untilGone(ConfigMap, 'a')
  expect(t.things.size).toBe(0)
})

test('mistakes are refused with their fix', async () => {
  const handlers = { name: 'a', create: () => 'id', read: () => ({}), delete() {} }
  const define =
    (more, kind = Widget) =>
    () =>
      defineOutside(kind, { ...handlers, ...more })
  expect(define({ rate: '10' })).toThrow(`rate is "10". Write it like '10/s'`)
  expect(define({ retain: true })).toThrow('retain must be a function.')
  expect(define({ read: undefined })).toThrow('read must be a function.')
  expect(define({ readLag: '1s' })).toThrow('there is no option "readLag"')
  expect(define({}, ConfigMap as never)).toThrow('Give find')
  const outside = [define({})()]
  expect(() => defineController(ConfigMap, { outside, reconcile() {} })).toThrow(
    'defineOutside(ConfigMap, …)',
  )
  expect(() => new TransientError('', { retryAfter: '10 seconds' })).toThrow('not a duration')

  const t = await outsideScene({}, { outside })
  await t.add()
  await t.until(Widget, 'a', "ctx.ensure needs thing in the controller's outside.")
})
