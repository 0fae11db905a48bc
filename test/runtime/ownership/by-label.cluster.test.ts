import { ConfigMap, ControllerRevision, PriorityClass } from 'evenkeel/kinds'
import { describe, expect, test } from 'vitest'
import { crashAfterEachWrite, emptyFinalizer, fromBackup, gate, Widget, widgetScene } from '../support.js'

const optionsFor = (t, more = {}) => ({
  owns: [{ kind: PriorityClass, byLabel: true, prune: true }],
  async reconcile({ spec }, ctx) {
    for (const part of spec.text === 'none' ? [] : ['one', 'two'])
      await ctx.apply(PriorityClass, { metadata: { name: `${t.namespace}-${part}` }, value: 1 })
  },
  ...more,
})
const childrenIn = (t) =>
  t.client.list(PriorityClass, { selector: { 'evenkeel.dev/owner-namespace': t.namespace } })
const witnessesIn = (t) => t.client.list(ControllerRevision, { namespace: t.namespace })
const force = (t) => t.client.patch(Widget, 'a', { metadata: { finalizers: null } })

async function orphan(t) {
  await t.client.delete(Widget, 'a', { propagation: 'Orphan' })
  await expect.poll(async () => (await t.get())?.metadata.finalizers?.includes('orphan') ?? false).toBe(false)
}

/** An owner with its two children, and no manager. */
async function stopped(more = {}) {
  const t = await widgetScene()
  t.skipRetryWaits()
  const manager = await t.run(optionsFor(t, more))
  await t.add().then(() => t.is('Ready'))
  await manager.stop()
  return { ...t, restart: (other = more) => t.run(optionsFor(t, other)) }
}

describe('an orphaning deletion leaves the children', () => {
  test('whichever write a crash follows', async () => {
    const crashes = await crashAfterEachWrite({
      options: (t) => optionsFor(t, { finalizer: emptyFinalizer }),
      prepare: (t) => t.add().then(() => t.is('Ready')),
      disturb: orphan,
      async verify(t) {
        await t.untilGone(Widget, 'a').then(t.quiet)
        expect([(await childrenIn(t)).length, await witnessesIn(t)]).toEqual([2, []])
      },
    })
    expect(crashes).toBeGreaterThanOrEqual(5)
  })

  test.each([
    ['', () => {}],
    [', even if a person then removes the finalizer', force],
  ])('while no manager runs%s', async (_, then) => {
    const t = await stopped()
    await orphan(t)
    await then(t)
    await t.restart()
    await t.untilGone(Widget, 'a')
    await expect
      .poll(() => t.proxy.count({ verb: 'get', resource: 'controllerrevisions' }))
      .toBeGreaterThan(1)
    await t.quiet()
    expect(await childrenIn(t)).toHaveLength(2)
  })

  test('although the owner still looks alive when its witness loses its reference', async () => {
    const t = await stopped()
    await t.restart().then(t.quiet)
    const lag = t.proxy.holdWatches({ resource: 'widgets' })
    await orphan(t)
    await t.untilGone(Widget, 'a')
    lag.remove()
    expect(await childrenIn(t)).toHaveLength(2)
  })

  test('and the next owner of that name neither prunes nor deletes those that it has not asked for', async () => {
    const t = await stopped()
    await orphan(t).then(() => force(t))
    await t.add('a', { text: 'none' })
    await t.restart()
    await t.is('Ready')
    await t.client
      .delete(Widget, 'a')
      .then(() => t.untilGone(Widget, 'a'))
      .then(t.quiet)
    const orphans = await childrenIn(t)
    expect(orphans).toHaveLength(2)

    await t.add().then(() => t.is('Ready'))
    expect((await childrenIn(t)).map(({ metadata }) => metadata.uid)).toEqual(
      orphans.map(({ metadata }) => metadata.uid),
    )
    await t.client.delete(Widget, 'a')
    await expect.poll(() => childrenIn(t)).toEqual([])
  })

  test('after someone has deleted the witness, which is made again', async () => {
    const t = await stopped()
    const manager = await t.restart()
    const [witness] = await witnessesIn(t)
    await t.quiet()
    await t.client.delete(ControllerRevision, witness)
    await expect.poll(() => witnessesIn(t)).toHaveLength(1)
    await manager.stop()
    await orphan(t)
    await t.restart()
    await t.untilGone(Widget, 'a')
    expect(await childrenIn(t)).toHaveLength(2)
  })

  test('although the witness goes while a cleanup waits, as it would with its namespace', async () => {
    const cleanup = ({ metadata }) => (metadata.labels?.done ? undefined : { waiting: 'A backup' })
    const t = await stopped({ finalizer: { ...emptyFinalizer, cleanup } })
    await orphan(t)
    await t.restart()
    await t.is('Waiting')
    for (const witness of await witnessesIn(t)) await t.client.delete(ControllerRevision, witness)
    await t.label({ done: 'yes' }).then(() => t.untilGone(Widget, 'a'))
    expect(await childrenIn(t)).toHaveLength(2)
  })

  test('across a change of the name of the controller', async () => {
    const t = await stopped()
    await orphan(t)
    await t.restart({ name: 'renamed' })
    await t.untilGone(Widget, 'a')
    expect(await childrenIn(t)).toHaveLength(2)
  })
})

describe('the children of an owner that has gone in any other way', () => {
  test.each(['Background', 'Foreground'])(
    'go with a %s deletion, whichever write a crash follows',
    async (propagation) => {
      const crashes = await crashAfterEachWrite({
        options: optionsFor,
        prepare: (t) => t.add().then(() => t.is('Ready')),
        disturb: (t) => t.client.delete(Widget, 'a', { propagation }),
        async verify(t) {
          await t.untilGone(Widget, 'a')
          expect(await childrenIn(t)).toEqual([])
        },
      })
      expect(crashes).toBeGreaterThanOrEqual(3)
    },
  )

  test('go too if a crash came between their creation and their record', async () => {
    const crashes = await crashAfterEachWrite({
      options: optionsFor,
      prepare: async () => {},
      disturb: (t) => t.add(),
      async verify(t) {
        await t.is('Ready')
        await t.client.delete(Widget, 'a').then(() => t.untilGone(Widget, 'a'))
        await expect.poll(() => childrenIn(t)).toEqual([])
      },
    })
    expect(crashes).toBeGreaterThanOrEqual(7)
  })

  test('go when a person has removed the finalizer', async () => {
    const t = await stopped()
    await force(t).then(() => t.client.delete(Widget, 'a'))
    await t.restart()
    await expect.poll(() => childrenIn(t)).toEqual([])
  })

  test('stay if their owner has been made again during its cleanup', async () => {
    const slow = gate()
    const t = await stopped({ finalizer: { ...emptyFinalizer, cleanup: () => slow.pass() } })
    const uids = async () => (await childrenIn(t)).map(({ metadata }) => metadata.uid)
    const before = await uids()
    await t.restart()
    await t.client.delete(Widget, 'a')
    await slow.reached
    const hold = t.proxy.holdWatches({ resource: 'widgets' })
    await force(t).then(() => t.add())
    slow.open()
    await t.quiet()
    hold.remove()
    await t.is('Ready')
    expect(await uids()).toEqual(before)
  })

  test('stay while their owner is only outside the selector', async () => {
    const t = await stopped()
    await t.restart({ selector: 'chosen' })
    await expect.poll(() => t.proxy.count({ verb: 'get', resource: 'widgets' })).toBeGreaterThan(0)
    await t.quiet()
    expect(await childrenIn(t)).toHaveLength(2)
  })

  test('stay, and are reported, if they were restored before their owner', async () => {
    const t = await widgetScene()
    const options = { owns: [{ kind: ConfigMap, byLabel: true }] }
    await t.run(options)
    await t.add().then(() => t.is('Ready'))
    const child = await t.client.get(ConfigMap, 'a')
    await t.client.delete(Widget, 'a').then(() => t.untilGone(Widget, 'a'))
    const { managedFields } = child.metadata
    const { uid } = (await t.client.create(ConfigMap, fromBackup(child, { managedFields }))).metadata
    await expect
      .poll(t.events)
      .toEqual([expect.stringMatching(/^Warning OwnerGone: ConfigMap .*\/a is kept/)])
    await t.add().then(() => t.is('Ready'))
    expect((await t.client.get(ConfigMap, 'a')).metadata.uid).toBe(uid)
    await t.client.delete(Widget, 'a')
    await t.untilGone(ConfigMap, 'a')
  })
})

test('an owner can be deleted after its controller has stopped owning by label', async () => {
  const t = await stopped()
  await t.run()
  await t.client.delete(Widget, 'a')
  await t.untilGone(Widget, 'a')
})

test('a restart reads and writes no witness', async () => {
  const t = await stopped()
  t.proxy.clearRequests()
  await t.restart().then(t.quiet)
  expect([t.writes(), t.proxy.count({ verb: 'get', resource: 'controllerrevisions' })]).toEqual([[], 0])
})

test('a restored copy of a child is not pruned, even with its managedFields', async () => {
  const t = await stopped()
  const [child] = await childrenIn(t)
  const name = `${t.namespace}-rescued`
  await t.client.create(PriorityClass, fromBackup(child, { name }))
  await t.client.patch(PriorityClass, name, { metadata: { managedFields: child.metadata.managedFields } })
  await t.restart()
  await t.edit('none').then(() => t.is('Ready'))
  expect((await childrenIn(t)).map(({ metadata }) => metadata.name)).toEqual([name])
})
