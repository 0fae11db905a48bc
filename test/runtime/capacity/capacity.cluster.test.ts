import { CapacityError, defineController, defineResource } from 'evenkeel'
import { ConfigMap, ResourceQuota, Secret } from 'evenkeel/kinds'
import { describe, expect, test } from 'vitest'
import { metric, range, Widget, widgetScene } from '../support.js'

describe('a ResourceQuota', () => {
  async function quotaScene(room: number, wanting: number) {
    const t = await widgetScene()
    const setRoom = (secrets: number) =>
      t.client.apply(ResourceQuota, {
        metadata: { name: 'tight' },
        spec: { hard: { secrets: String(secrets) } },
      })
    await setRoom(room)
    await expect
      .poll(async () => (await t.client.get(ResourceQuota, 'tight'))?.status?.used)
      .toEqual({ secrets: '0' })
    const manager = await t.run({
      owns: [Secret],
      concurrency: 1,
      reconcile: async ({ metadata: { name } }, ctx) =>
        void (await ctx.apply(Secret, { metadata: { name } })),
    })
    for (const name of range(wanting)) await t.add(name)
    await expect.poll(() => manager.activity()).toEqual({ queued: 0, running: 0, parked: wanting - room })
    await t.quiet()
    const ready = () =>
      manager
        .inspect()
        .filter(({ standing }) => standing?.state === 'Ready')
        .map(({ name }) => name)
        .sort()
    // Admission reads quotas from a cache of its own, which can trail ours. A timed probe makes up for that, but
    // here the clock stands still, so the manager hears of room only once admission has.
    async function makeRoom(change: () => Promise<unknown>) {
      const held = t.proxy.holdWatches({ resource: 'resourcequotas' })
      await change()
      await expect
        .poll(() => t.client.create(Secret, { metadata: { name: 'probe' } }, { dryRun: true }))
        .toBeDefined()
      held.remove()
    }
    return { ...t, manager, setRoom, makeRoom, ready }
  }

  test('with room for 2 of 5, three wait, spend no attempt, and go on in order as room frees', async () => {
    const t = await quotaScene(2, 5)
    expect((await t.is('Capacity', 'w002')).message).toBe(`Waiting for room in pool ${t.namespace}/tight`)
    expect(await metric(t.manager, 'evenkeel_parked_objects')).toBe(3)
    for (const [freed, next] of [
      ['w000', 'w002'],
      ['w001', 'w003'],
      ['w002', 'w004'],
    ]) {
      await t.makeRoom(() => t.client.delete(Widget, freed!))
      await t.is('Ready', next)
      await t.quiet()
    }
    // The server shows a status before the manager has the response to its write.
    await expect.poll(t.ready).toEqual(['w003', 'w004'])
    expect(
      t.proxy.requests({ subresource: 'status' }).filter(({ body }) => body.status.retryCount > 0),
    ).toEqual([])
    expect(await t.events()).toEqual([])
  })

  test('38 parked objects send at most one write a second, and all wake when the quota rises', async () => {
    const t = await quotaScene(2, 40)
    t.proxy.clearRequests()
    for (let second = 1; second <= 30; second++) {
      const before = t.writes().length
      await t.clock.advance('1s')
      await expect.poll(() => t.manager.activity(), { interval: 5 }).toMatchObject({ queued: 0, running: 0 })
      expect(t.writes().length - before).toBeLessThanOrEqual(1)
    }
    expect(t.writes().length).toBeGreaterThanOrEqual(6)
    expect(t.writes().filter((write) => !write.startsWith('apply secrets'))).toEqual([])

    // The clock stands still from here, so only the change to the quota can wake them.
    await t.makeRoom(() => t.setRoom(40))
    await expect.poll(t.ready).toHaveLength(40)
  })
})

test('one that can never fit in its pool starves no one', async () => {
  const t = await widgetScene()
  let room = 0
  const reconcile = ({ spec }: Widget) => {
    if (spec.text.length > room) throw new CapacityError('full', { pool: 'letters' })
  }
  await t.run({ reconcile, onFailure: (_, { pool }) => ({ phase: `Queued for ${pool}` }) })
  await t.add('huge', { text: 'far too long' }).then(() => t.is('Capacity', 'huge'))
  await t.add('small', { text: 'ok' }).then(() => t.is('Capacity', 'small'))
  expect((await t.get('small')).status?.phase).toBe('Queued for letters')
  room = 2
  t.skipRetryWaits()
  await t.is('Ready', 'small')
})

describe('limits', () => {
  const holds = ({ status }: Widget) => status?.phase === 'Running'
  const limited = {
    watches: [ConfigMap],
    owns: [],
    limits: [
      { pool: 'all', max: 3, holds },
      { pool: ({ spec }: Widget) => `team ${spec.text}`, max: 2, holds },
    ],
    reconcile: async ({ metadata }: Widget, ctx) =>
      (await ctx.get(ConfigMap, metadata.name))
        ? { status: { phase: 'Done' } }
        : { status: { phase: 'Running' }, waiting: 'to end' },
  }

  test('slots go to the oldest that fits all its pools, and are counted again after a crash', async () => {
    const t = await widgetScene()
    const manager = await t.run(limited)
    const teams = { a: 'red', b: 'red', c: 'red', d: 'blue', e: 'blue', f: 'blue' }
    const running = async () =>
      (await t.client.list(Widget, { namespace: t.namespace }))
        .filter(holds)
        .map(({ metadata }) => metadata.name)
    for (const [name, text] of Object.entries(teams)) await t.add(name, { text })
    await t.is('Capacity', 'f')
    await t.quiet()
    expect(await running()).toEqual(['a', 'b', 'd'])

    await manager.abort()
    t.proxy.clearRequests()
    await t.run(limited)
    await t.quiet()
    expect(t.writes()).toEqual([])

    await t.client.create(ConfigMap, { metadata: { name: 'd' } })
    await expect.poll(running).toEqual(['a', 'b', 'e'])
    await t.client.delete(Widget, 'a')
    await expect.poll(running).toEqual(['b', 'c', 'e'])
  })

  test('on a kind that another controller keeps, its Ready does not exempt an object from our limit', async () => {
    const t = await widgetScene()
    const theirs = await t.run()
    await t.add()
    await t.is('Ready')
    await theirs.stop()

    let calls = 0
    const limits = [{ pool: 'closed', max: 0, holds: () => false }]
    const external = defineResource({ ...Widget.definition, external: true })
    const ours = await t.start(
      defineController(external, { name: 'ours', limits, reconcile: () => void calls++ }),
    )
    await expect.poll(() => ours.inspect()[0]?.standing?.message).toBe('Waiting for room in pool closed')
    expect(calls).toBe(0)
    await expect.poll(t.events).toEqual(['Warning Capacity: Waiting for room in pool closed'])
  })

  test('a burst never exceeds a limit', async () => {
    const t = await widgetScene()
    await Promise.all(range(30).map((name) => t.add(name, { text: name })))
    const manager = await t.run(limited)
    await expect.poll(() => manager.activity()).toEqual({ queued: 0, running: 0, parked: 27 })
    expect(new Set(t.seen.map(({ metadata }) => metadata.name)).size).toBe(3)
  })
})
