import { defineController } from 'evenkeel'
import { ConfigMap, PriorityClass, Secret, ServiceAccount } from 'evenkeel/kinds'
import { expect, test } from 'vitest'
import { Widget, widgetScene } from '../support.js'

test('a renamed controller of a resource takes over what it applies, and prunes the rest only when told to', async () => {
  const t = await widgetScene()
  t.skipRetryWaits()
  const release = (name: string, extra: boolean) => ({
    name,
    owns: [{ kind: ConfigMap, prune: true }, Secret, { kind: PriorityClass, byLabel: true }],
    async reconcile(_, ctx) {
      await ctx.apply(ConfigMap, {
        metadata: { name: 'kept' },
        data: { stays: '', ...(extra && { goes: '' }) },
      })
      await ctx.apply(Secret, { metadata: { name: 'key' }, stringData: { name } }, { initial: true })
      await ctx.apply(PriorityClass, { metadata: { name: t.namespace }, value: 1 })
      if (extra) await ctx.apply(ConfigMap, { metadata: { name: 'dropped' } })
      return { status: { conditions: extra ? [{ type: 'Old', status: 'True' }] : [] } }
    },
  })
  const before = await t.run(release('before', true))
  await t.add().then(() => t.is('Ready'))
  await before.stop()
  const after = await t.run(release('after', false))

  await expect.poll(async () => (await t.get()).status.conditions.map(({ type }) => type)).toEqual(['Ready'])
  expect((await t.client.get(ConfigMap, 'kept')).data).toEqual({ stays: '' })
  expect((await t.client.get(Secret, 'key')).data).toEqual({ name: btoa('before') })
  await expect
    .poll(t.events)
    .toEqual([expect.stringMatching(/dropped.*takeOver: { managers: \['evenkeel\/before'\] }/)])
  expect(await t.client.get(ConfigMap, 'dropped')).toBeDefined()
  await after.stop()

  const told = await t.run({ ...release('after', false), takeOver: { managers: ['evenkeel/before'] } })
  await t.untilGone(ConfigMap, 'dropped')
  await told.stop()
  await t.run(release('after', false))
  await t.client.delete(Widget, 'a').then(() => t.untilGone(Widget, 'a'))
  expect(await t.client.get(PriorityClass, t.namespace)).toBeUndefined()
})

test("two programs with controllers of one resource leave each other's children, and settle", async () => {
  const t = await widgetScene()
  t.skipRetryWaits()
  let made = 0
  const program = (name: string) => ({
    name,
    owns: [
      { kind: Secret, prune: true },
      { kind: PriorityClass, byLabel: true },
    ],
    async reconcile({ spec }, ctx) {
      await ctx.apply(Secret, { metadata: { name }, stringData: { key: `${++made}` } }, { initial: true })
      await ctx.apply(PriorityClass, {
        metadata: { name: `${t.namespace}-${name}` },
        value: 1,
        description: spec.text,
      })
    },
  })
  await t.run(program('mail'))
  await t.add().then(() => t.is('Ready'))
  await t.run(program('web'))
  await t.edit('second')
  for (const name of ['mail', 'web'])
    await expect
      .poll(async () => (await t.client.get(PriorityClass, `${t.namespace}-${name}`))?.description)
      .toBe('second')
  await t.quiet()
  expect((await t.client.get(Secret, 'mail')).data).toEqual({ key: btoa('1') })
  expect(t.proxy.count({ verb: 'delete' })).toBe(0)
  expect((await t.get()).metadata.finalizers).toEqual([
    'children.evenkeel.dev/mail',
    'children.evenkeel.dev/web',
  ])
})

test('a renamed controller does not begin a second default Lease while its old name leads', async () => {
  const t = await widgetScene()
  const election = { leaderElection: { namespace: t.namespace } }
  await t.run({ name: 'Old.Name' }, election)
  await t.add().then(() => t.is('Ready'))
  await expect(t.run({ name: 'new' }, election)).rejects.toThrow('evenkeel-old-name is held')
})

test('a renamed controller of a built-in kind says that old fields stay, and takes them over when told to', async () => {
  const t = await widgetScene()
  t.skipRetryWaits()
  const release = (name: string, more = {}) =>
    defineController(ServiceAccount, {
      name,
      selector: 'served',
      owns: [ConfigMap],
      reconcile: async (_, ctx) =>
        void (await ctx.apply(ConfigMap, { metadata: { name: 'a' }, data: { [name]: '' } })),
      ...more,
    })
  const data = async () => (await t.client.get(ConfigMap, 'a'))?.data
  await t.client.create(ServiceAccount, { metadata: { name: 'a', labels: { served: '' } } })
  const first = await t.start(release('before'))
  await expect.poll(data).toEqual({ before: '' })
  await first.stop()

  const second = await t.start(release('after'))
  await expect
    .poll(t.events)
    .toEqual([expect.stringContaining("add takeOver: { managers: ['evenkeel/before'] }")])
  await second.stop()
  await t.start(release('after', { takeOver: { managers: ['evenkeel/before'] } }))
  await expect.poll(data).toEqual({ after: '' })
})

test('takeOver leaves what ties a child to another program of the same name, and prunes nothing that it only touched', async () => {
  const t = await widgetScene()
  t.skipRetryWaits()
  const fieldManager = 'manager'
  const { apiVersion, kind, metadata } = await t.add()
  const ours = { apiVersion, kind, name: 'a', uid: metadata.uid, controller: true }
  const backup = await t.client.create(Secret, { metadata: { name: 'backup' } })
  const theirs = { apiVersion: 'v1', kind: 'Secret', name: 'backup', uid: backup.metadata.uid }
  const finalizers = ['sync.example.com/hold', 'old.example.com/child']
  const child = { metadata: { name: 'a', ownerReferences: [ours, theirs], finalizers }, data: { old: '' } }
  await t.client.create(ConfigMap, child, { fieldManager })
  await t.client.create(ConfigMap, { metadata: { name: 'touched', ownerReferences: [ours] } })
  await t.client.patch(ConfigMap, 'touched', { metadata: { labels: { seen: '' } } }, { fieldManager })

  await t.run({
    owns: [{ kind: ConfigMap, prune: true }],
    takeOver: { managers: [fieldManager], finalizers: ['old.example.com/child'] },
    finalizer: { name: 'example.com/cleanup', cleanup() {} },
  })
  await t.is('Ready')
  const stored = await t.client.get(ConfigMap, 'a')
  expect([stored.data, stored.metadata.finalizers]).toEqual([{ text: 'first' }, ['sync.example.com/hold']])
  expect(stored.metadata.ownerReferences).toContainEqual(theirs)
  expect(await t.client.get(ConfigMap, 'touched')).toBeDefined()
})
