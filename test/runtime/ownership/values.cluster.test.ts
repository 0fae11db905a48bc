import { randomUUID } from 'node:crypto'
import { defineAdmission } from 'evenkeel'
import { ConfigMap, Job, Secret, StatefulSet } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { describe, expect, test } from 'vitest'
import { deployment, job } from '../children/support.js'
import { crashAfterEachWrite, fromBackup, Widget, widgetScene } from '../support.js'

const metadata = { name: 'a' }

describe('recreate keeps initial values, whichever write a crash follows', () => {
  test('of a Secret, and shows them nowhere but in a Secret', async () => {
    const crashes = await crashAfterEachWrite({
      options: () => ({
        owns: [{ kind: Secret, prune: true }],
        async reconcile({ spec }, ctx) {
          const secret = { metadata, type: `example.com/${spec.text}`, stringData: { key: randomUUID() } }
          await ctx.apply(Secret, secret, { initial: ['stringData.key'], recreate: true })
        },
      }),
      prepare: (t) =>
        t
          .add()
          .then(() => t.is('Ready'))
          .then(() => t.client.get(Secret, 'a')),
      disturb: (t) => t.edit('second'),
      async verify(t, { data }) {
        await t.is('Ready')
        expect(await t.client.list(Secret, { namespace: t.namespace })).toMatchObject([
          { type: 'example.com/second', data },
        ])
        const owners = JSON.stringify([t.seen, t.logs])
        expect([owners.includes(data.key), owners.includes(atob(data.key))]).toEqual([false, false])
        expect((await t.get()).status.createdOnce ?? []).toEqual([])
      },
    })
    expect(crashes).toBeGreaterThanOrEqual(7)
  })

  test("of a StatefulSet under 'orphan'", async () => {
    const crashes = await crashAfterEachWrite({
      options: () => ({
        owns: [StatefulSet],
        async reconcile({ spec }, ctx) {
          const set = deployment('app', { serviceName: spec.text, replicas: 0, minReadySeconds: 1 })
          await ctx.apply(StatefulSet, set, { initial: ['spec.minReadySeconds'], recreate: 'orphan' })
        },
      }),
      async prepare(t) {
        await t.add().then(() => t.is('Ready'))
        await t.client.patch(StatefulSet, 'a', { spec: { minReadySeconds: 7 } })
      },
      disturb: (t) => t.edit('second'),
      async verify(t) {
        await t.is('Ready')
        expect((await t.client.get(StatefulSet, 'a')).spec).toMatchObject({
          serviceName: 'second',
          minReadySeconds: 7,
        })
        expect((await t.get()).metadata.annotations).toBeUndefined()
      },
    })
    expect(crashes).toBeGreaterThanOrEqual(7)
  })
})

test('a Secret that a finalizer holds keeps its values, although the edit is undone before it has gone', async () => {
  const t = await widgetScene()
  t.skipRetryWaits()
  await t.run({
    owns: [{ kind: Secret, prune: true }],
    async reconcile({ spec }, ctx) {
      const secret = { metadata, immutable: true, stringData: { key: randomUUID(), text: spec.text } }
      await ctx.apply(Secret, secret, { initial: ['stringData.key'], recreate: true })
    },
  })
  await t.add().then(() => t.is('Ready'))
  const old = await t.client.patch(Secret, 'a', { metadata: { finalizers: ['example.com/mounted'] } })
  await t.edit('second')
  await expect.poll(async () => (await t.client.get(Secret, 'a')).metadata.deletionTimestamp).toBeDefined()
  await t.edit('first').then(() => t.is('Ready'))
  await t.client.patch(Secret, 'a', { metadata: { finalizers: null } })
  await expect.poll(async () => (await t.client.get(Secret, 'a'))?.data).toEqual(old.data)
})

test("recreate keeps a value that changed just before the child's deletion", async () => {
  const t = await widgetScene()
  t.skipRetryWaits()
  await t.run({
    owns: [Secret],
    async reconcile({ spec }, ctx) {
      const secret = { metadata, type: `example.com/${spec.text}`, stringData: { key: 'first' } }
      await ctx.apply(Secret, secret, { initial: ['stringData.key'], recreate: true })
    },
  })
  await t.add().then(() => t.is('Ready'))
  const rotate = () => t.client.patch(Secret, 'a', { stringData: { key: 'rotated' } })
  t.proxy.inject({ verb: 'delete', resource: 'secrets' }, faults.before(rotate), { times: 1 })
  await t.edit('second').then(() => t.is('Ready'))
  expect((await t.client.get(Secret, 'a')).data).toEqual({ key: btoa('rotated') })
})

test('values that a tenant writes in place of the kept ones are not used', async () => {
  const t = await widgetScene()
  t.skipRetryWaits()
  const options = {
    async reconcile({ spec: { text } }, ctx) {
      const map = { metadata, immutable: true, data: { text, role: 'reader' } }
      await ctx.apply(ConfigMap, map, { initial: ['data.role'], recreate: true })
    },
  }
  const manager = await t.run(options)
  await t.add().then(() => t.is('Ready'))
  t.proxy.inject(
    { verb: 'delete' },
    faults.after(() => void manager.abort()),
    { times: 1 },
  )
  await t.edit('second')
  await manager.stopped
  const [[name, kept]] = Object.entries((await t.get()).metadata.annotations)
  await t.client.patch(Widget, 'a', {
    metadata: { annotations: { [name]: kept.replace('reader', 'admin') } },
  })
  await t.run(options)
  await t.is('Ready')
  expect((await t.client.get(ConfigMap, 'a')).data).toEqual({ text: 'second', role: 'reader' })
})

describe('a child that an admission changed at its creation', () => {
  const claim = {
    metadata: { name: 'data' },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  }
  const set = (image) => deployment(image, { serviceName: 'a', replicas: 0, volumeClaimTemplates: [claim] })
  const policies = [
    defineAdmission(StatefulSet, {
      operations: ['CREATE'],
      mutate: ({ spec }) => void (spec.volumeClaimTemplates[0].metadata.labels = { billed: 'yes' }),
    }),
    defineAdmission(Job, {
      operations: ['CREATE'],
      mutate: ({ spec }) =>
        void (spec.template.spec.containers[0].image = `mirror/${spec.template.spec.containers[0].image}`),
    }),
  ]

  async function start(kind, manifestFor, recreate) {
    const t = await widgetScene()
    t.skipRetryWaits()
    const options = {
      owns: [kind],
      reconcile: async ({ spec }, ctx) =>
        void (await ctx.apply(kind, { ...manifestFor(spec.text), metadata }, { recreate })),
    }
    const policy = await t.start(policies)
    const manager = await t.run(options)
    await t.add().then(() => t.is('Ready'))
    await manager.stop()
    return { ...t, policy, options, before: await t.client.get(kind, 'a') }
  }
  async function expectUntouchedByRestart(t, kind) {
    const reconciles = t.seen.length
    await t.run(t.options)
    await expect.poll(() => t.seen.length).toBeGreaterThan(reconciles)
    await t.quiet()
    expect((await t.standing(Widget, 'a')).state).toBe('Ready')
    expect(await t.client.get(kind, 'a')).toMatchObject({
      metadata: { uid: t.before.metadata.uid },
      spec: t.before.spec,
    })
  }

  test.each([true, false])('survives a restart, with recreate: %s', async (recreate) => {
    const t = await start(Job, (image) => job(image, { suspend: true }), recreate)
    expect(t.before.spec.template.spec.containers[0].image).toBe('mirror/first')
    await expectUntouchedByRestart(t, Job)
  })

  test.each([true, false])(
    'survives a restart after the policy has gone, with recreate: %s',
    async (recreate) => {
      const t = await start(StatefulSet, set, recreate)
      await t.policy.stop()
      await t.start([defineAdmission(ConfigMap, { selector: 'none', validate() {} })])
      await expectUntouchedByRestart(t, StatefulSet)
    },
  )

  test('takes an edit of another field in place, and is replaced for a real change of an immutable one', async () => {
    const t = await start(
      StatefulSet,
      (text) => ({ spec: { ...set(text).spec, serviceName: text === 'third' ? 'b' : 'a' } }),
      true,
    )
    await t.run(t.options)
    await t.edit('second').then(() => t.is('Ready'))
    const edited = await t.client.get(StatefulSet, 'a')
    expect([edited.metadata.uid, edited.spec.template.spec.containers[0].image]).toEqual([
      t.before.metadata.uid,
      'second',
    ])
    await t.edit('third').then(() => t.is('Ready'))
    expect((await t.client.get(StatefulSet, 'a')).spec.serviceName).toBe('b')
  })
})

describe('a retained child with initial values that has been deleted', () => {
  async function deleted(more = {}) {
    const t = await widgetScene()
    const options = {
      owns: [Secret],
      ...more,
      async reconcile({ spec }, ctx) {
        if (spec.text === 'reset') await ctx.deleteChild(Secret, 'key')
        else
          await ctx.apply(
            Secret,
            { metadata: { name: 'key' }, stringData: { key: randomUUID() } },
            { initial: true, retain: true },
          )
      },
    }
    const manager = await t.run(options)
    await t.add().then(() => t.is('Ready'))
    await manager.stop()
    const backup = await t.client.get(Secret, 'key')
    await t.client.delete(Secret, 'key')
    await t.run(options)
    const { message } = await t.is('ChildMissing')
    expect(await t.client.get(Secret, 'key')).toBeUndefined()
    return { ...t, backup, message }
  }

  test.each([
    ['from a backup', {}, (backup) => fromBackup(backup)],
    [
      'by hand, under a bounded policy',
      { retry: { delays: [] } },
      ({ data }) => ({ metadata: { name: 'key' }, data }),
    ],
  ])('stalls its owner until it is restored %s', async (_, more, restored) => {
    const t = await deleted(more)
    await t.client.create(Secret, restored(t.backup))
    await t.is('Ready')
    expect((await t.client.get(Secret, 'key')).data).toEqual(t.backup.data)
  })

  test('stalls an owner that is restored before it, and not a copy of that owner under another name', async () => {
    const t = await deleted()
    const owner = await t.get()
    await t.client.delete(Widget, 'a')
    await t.client.create(Widget, fromBackup(owner)).then(() => t.is('ChildMissing'))
    expect(await t.client.get(Secret, 'key')).toBeUndefined()
    await t.client.delete(Widget, 'a')
    await t.client.create(Widget, fromBackup(owner, { name: 'b' })).then(() => t.is('Ready', 'b'))
  })

  test('gets new values once, when a person does as the message says', async () => {
    const t = await deleted()
    const [, name, value] = /annotate this Widget with (\S+)=(\S+)\.$/.exec(t.message)
    await t.client.patch(Widget, 'a', { metadata: { annotations: { [name]: value } } })
    await t.is('Ready')
    expect((await t.client.get(Secret, 'key')).data).not.toEqual(t.backup.data)
    await t.client.delete(Secret, 'key')
    await t.is('ChildMissing')
  })

  test('is made again if the controller itself deleted it', async () => {
    const t = await deleted()
    await t.client.create(Secret, fromBackup(t.backup)).then(() => t.is('Ready'))
    for (const text of ['reset', 'again']) await t.edit(text).then(() => t.is('Ready'))
    expect((await t.client.get(Secret, 'key')).data).not.toEqual(t.backup.data)
  })
})
