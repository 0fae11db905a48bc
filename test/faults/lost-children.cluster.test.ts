import type { Context } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { describe, expect, test } from 'vitest'
import { emptyFinalizer, Widget, widgetScene } from '../runtime/support.js'

describe.each(['apply', 'createOnce'] as const)('a child of %s', (call) => {
  const child = { metadata: { name: 'a-child' }, data: { text: 'ours' } }
  const reconcile = async (_: Widget, ctx: Context<Widget>) => {
    const made = await (call === 'apply' ? ctx.apply(ConfigMap, child) : ctx.createOnce(ConfigMap, child))
    return { status: { id: made?.metadata.uid } }
  }
  // The garbage collector cannot look this version up, so it leaves the child alone while the test looks at it.
  const oldOwner = {
    apiVersion: `${Widget.group}/v0`,
    kind: 'Widget',
    name: 'a',
    uid: 'old',
    controller: true,
  }
  const withOldOwner = { ...child, metadata: { name: 'a-child', ownerReferences: [oldOwner] } }

  async function scene() {
    const t = await widgetScene()
    t.skipRetryWaits()
    const stored = async () => (await t.client.get(ConfigMap, 'a-child'))!
    const owners = async () => (await stored()).metadata.ownerReferences?.map(({ uid }) => uid)
    return {
      ...t,
      stored,
      owners,
      /** Writes the child as the controller itself would have. */
      make: (manifest: typeof child) =>
        t.client[call === 'apply' ? 'apply' : 'create'](ConfigMap, manifest, {
          fieldManager: 'evenkeel/widget',
        }),
      async untilTakenBack(uid: string) {
        await expect.poll(owners).toEqual([(await t.get()).metadata.uid])
        await t.is('Ready')
        expect([(await stored()).metadata.uid, (await t.get()).status?.id]).toEqual([uid, uid])
      },
    }
  }

  test('from a release with no records is taken back by the owner that it is named after, and by no other', async () => {
    const t = await scene()
    const { uid } = (await t.make(child)).metadata
    await t.run({ reconcile })
    await t.add('b').then(() => t.is('NotOwned', 'b'))
    await t.add()
    await t.untilTakenBack(uid)
  })

  test('is taken back after a replace that leaves no trace of us, and not by another object', async () => {
    const t = await scene()
    await t.run({ reconcile })
    await t.add().then(() => t.is('Ready'))
    await t.add('b')
    expect((await t.is('NotOwned', 'b')).message).toContain('belongs to Widget a')
    const { uid, resourceVersion, creationTimestamp } = (await t.stored()).metadata
    const metadata = { name: 'a-child', uid, resourceVersion, creationTimestamp, managedFields: [{}] }
    await t.client.update(ConfigMap, { ...(await t.stored()), metadata, data: { text: 'replaced' } })
    await t.untilTakenBack(uid)
    expect((await t.stored()).data).toEqual({ text: call === 'apply' ? 'ours' : 'replaced' })
  })

  test("with an old uid is left to the garbage collector if it is a deleted owner's, and taken back if restored", async () => {
    const t = await scene()
    const { uid, managedFields } = (await t.make(withOldOwner)).metadata
    await t.add()
    await t.run({ reconcile })
    await expect.poll(() => JSON.stringify(t.logs)).toContain('belongs to an earlier Widget')
    expect(await t.owners()).toEqual(['old'])
    const fromBackup = managedFields?.map((entry) => ({ ...entry, time: '2020-01-01T00:00:00Z' }))
    // The server ignores a write that changes nothing but those times.
    await t.client.patch(ConfigMap, 'a-child', {
      metadata: { managedFields: fromBackup, labels: { restored: '' } },
    })
    await t.untilTakenBack(uid)
  })

  test('is taken back after a restore that kept the old uid and no managedFields', async () => {
    const t = await scene()
    const { uid } = (await t.client.create(ConfigMap, withOldOwner)).metadata
    await t.add()
    await t.run({ reconcile })
    await t.untilTakenBack(uid)
  })

  test('stays free while its owner is deleted with orphaning, and goes to the next of that name', async () => {
    const t = await scene()
    const cleanup = async (widget: Widget, ctx: Context<Widget>) => void (await reconcile(widget, ctx))
    await t.run({ reconcile, finalizer: { ...emptyFinalizer, cleanup } })
    await t.add().then(() => t.is('Ready'))
    const { uid } = (await t.stored()).metadata
    // The owner's deletion begins after the child's event, as it seems to when the owner's watch lags.
    t.proxy.inject(
      { verb: 'get', resource: 'widgets' },
      faults.before(() => t.client.delete(Widget, 'a', { propagation: 'Orphan' })),
      { times: 1 },
    )
    await t.client.patch(ConfigMap, 'a-child', { metadata: { ownerReferences: null } })
    await t.untilGone(Widget, 'a')
    expect(t.writes().filter((write) => /^(apply|patch) configmaps/.test(write))).toHaveLength(1)
    await t.add()
    await t.untilTakenBack(uid)
  })

  test("is not mistaken for a stranger's object that we have patched", async () => {
    const t = await scene()
    await t.client.create(ConfigMap, { metadata: { name: 'a-child' }, data: { text: 'theirs' } })
    const patch = { metadata: { labels: { seen: '' } }, data: { note: '' } }
    await t.client.patch(ConfigMap, 'a-child', patch, { fieldManager: 'evenkeel/widget' })
    await t.add()
    await t.run({ reconcile })
    expect((await t.is('NotOwned')).message).toContain('nothing shows that it is a child of Widget')
    expect(await t.owners()).toBeUndefined()
  })
})
