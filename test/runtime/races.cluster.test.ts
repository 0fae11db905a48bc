// Each test holds one race open, and fails if the guard against it is taken out.
import { defineController } from 'evenkeel'
import { ConfigMap, Deployment, PriorityClass, Secret } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { describe, expect, test } from 'vitest'
import { deployment } from './children/support.js'
import { emptyFinalizer, fromBackup, gate, Widget, widgetScene } from './support.js'

describe('two objects that both find an object free', () => {
  test.each([
    ['adopt it', { adopt: true }, 'NotOwned'],
    ['apply to it with no owner', { adopt: true, owner: false }, 'AppliedByAnother'],
  ])('do not both %s', async (_, options, refusal) => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.client.create(ConfigMap, { metadata: { name: 'free' } })
    await t.run({
      reconcile: async ({ metadata: { name } }, ctx) =>
        void (await ctx.apply(ConfigMap, { metadata: { name: 'free' }, data: { name } }, options)),
    })
    const slow = gate()
    t.proxy.inject({ verb: 'apply', name: 'free' }, faults.before(slow.pass), { times: 1 })
    await t.add('slow')
    await slow.reached
    await t.add('quick').then(() => t.is('Ready', 'quick'))
    slow.open()
    await t.is(refusal, 'slow')
    expect((await t.client.get(ConfigMap, 'free')).data).toEqual({ name: 'quick' })
  })
})

describe('a child whose deletion is seen while the watch of its owner lags', () => {
  async function lagging() {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.run()
    await t.add().then(() => t.is('Ready'))
    await t.quiet()
    t.proxy.holdWatches({ resource: 'widgets' })
    return { ...t, applies: () => t.proxy.count({ verb: 'apply', resource: 'configmaps' }) }
  }

  test.each([
    ['gone', false],
    ['gone, and another has its name', true],
  ])('is not made again for an owner that is %s', async (_, isRecreated) => {
    const t = await lagging()
    const [applies, reconciles] = [t.applies(), t.seen.length]
    const { uid } = (await t.get()).metadata
    await t.client.delete(Widget, 'a')
    // Paused, so that it makes no child of its own.
    if (isRecreated) await t.add('a', {}, { annotations: { 'evenkeel.dev/paused': 'true' } })
    // The garbage collector can take 30 s to learn of a kind.
    await t.client.delete(ConfigMap, 'a')
    await expect.poll(() => t.seen[reconciles]?.metadata.uid).toBe(uid)
    await t.quiet()
    expect(t.applies()).toBe(applies)
  })

  test('is made again for an owner that is still there', async () => {
    const t = await lagging()
    await t.client.delete(ConfigMap, 'a')
    await expect.poll(() => t.client.get(ConfigMap, 'a')).toBeDefined()
  })
})

test('an initial value does not undo a newer one', async () => {
  const t = await widgetScene()
  await t.run({
    owns: [Deployment],
    reconcile: async ({ spec }, ctx) =>
      void (await ctx.apply(Deployment, deployment(spec.text, { replicas: 1 }), {
        initial: ['spec.replicas'],
      })),
  })
  await t.add().then(() => t.is('Ready'))
  await t.quiet()
  t.skipRetryWaits()
  const scale = () => t.client.patch(Deployment, 'a', { spec: { replicas: 0 } })
  t.proxy.inject({ verb: 'apply', resource: 'deployments' }, faults.before(scale), { times: 1 })
  await t.edit('second').then(() => t.is('Ready'))
  expect((await t.client.get(Deployment, 'a')).spec.replicas).toBe(0)
})

describe('createOnce', () => {
  /** Another replica has made the child and recorded it, and our watches show neither. */
  async function behindAnotherReplica(reconcile, { childStays }) {
    const t = await widgetScene()
    t.skipRetryWaits()
    const start = gate()
    await t.run({ reconcile: async (widget, ctx) => (await start.pass(), reconcile(widget, ctx)) })
    const { apiVersion, kind, metadata } = await t.add()
    await start.reached
    const ownerReferences = [{ apiVersion, kind, name: 'a', uid: metadata.uid, controller: true }]
    t.proxy.holdWatches({ resource: 'configmaps' })
    if (childStays) await t.client.create(ConfigMap, { metadata: { name: 'once', ownerReferences } })
    const record = () =>
      t.client.apply(
        Widget,
        { metadata: { name: 'a' }, status: { createdOnce: ['ConfigMap/once'] } },
        { subresource: 'status', fieldManager: 'evenkeel/widget' },
      )
    return { ...t, record, open: start.open }
  }

  test('makes nothing again that the server has a record of', async () => {
    const reconcile = async (_, ctx) => void (await ctx.createOnce(ConfigMap, { metadata: { name: 'once' } }))
    const t = await behindAnotherReplica(reconcile, { childStays: false })
    t.proxy.holdWatches({ resource: 'widgets' })
    await t.record()
    t.open()
    await t.is('Ready')
    expect(t.proxy.count({ verb: 'create', resource: 'configmaps' })).toBe(0)
  })

  test('has a child that is recorded and not yet cached found, and not taken for gone', async () => {
    const found: unknown[] = []
    const reconcile = async ({ status }, ctx) => {
      if (status.createdOnce) found.push((await ctx.child(ConfigMap, 'once'))?.metadata.name)
    }
    const t = await behindAnotherReplica(reconcile, { childStays: true })
    await t.record()
    t.open()
    await expect.poll(() => found.length).toBeGreaterThan(0)
    expect(found[0]).toBe('once')
  })

  test('makes nothing for a spec that has been edited since', async () => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.run({
      reconcile: async ({ spec: { text } }, ctx) =>
        void (await ctx.createOnce(ConfigMap, { metadata: { name: 'once' }, data: { text } })),
    })
    t.proxy.inject(
      { verb: 'get', resource: 'widgets' },
      faults.before(() => t.edit('second')),
      { times: 1 },
    )
    await t.add().then(() => t.is('Ready'))
    expect((await t.client.get(ConfigMap, 'once')).data).toEqual({ text: 'second' })
  })

  test('ends the parking of its owner, so that a crash cannot hide that it uses a slot', async () => {
    const t = await widgetScene()
    t.skipRetryWaits()
    const created = gate()
    const options = {
      limits: [
        {
          pool: 'one',
          max: 1,
          holds: ({ status, spec }) => Boolean(status?.createdOnce) && spec.text !== 'done',
        },
      ],
      async reconcile({ metadata: { name }, spec }, ctx) {
        await ctx.createOnce(ConfigMap, { metadata: { name } })
        if (name === 'c') await created.pass()
        return spec.text === 'done' ? {} : { waiting: 'running' }
      },
    }
    const manager = await t.run(options)
    await t.add('a').then(() => t.is('running', 'a'))
    await t.add('c').then(() => t.is('Capacity', 'c'))
    await t.edit('done', 'a')
    await created.reached
    await manager.abort()
    expect((await t.standing(Widget, 'c')).reason).not.toBe('Capacity')

    // It is older than c, and so would get the slot if c still seemed to wait for it.
    await t.edit('again', 'a')
    await t.client.patch(Widget, 'a', { status: { createdOnce: null } }, { subresource: 'status' })
    created.open()
    await t.run(options)
    await t.is('Capacity', 'a')
  })
})

describe('a reconcile whose view of its owner is old', () => {
  const keep = (ctx) =>
    ctx.apply(Secret, { metadata: { name: 'kept' }, immutable: true, stringData: { a: '1' } })
  const ways = {
    prune: () => {},
    'ctx.deleteChild': (ctx) => ctx.deleteChild(Secret, 'kept'),
    'ctx.delete': (ctx) => ctx.delete(Secret, 'kept'),
    recreate: (ctx) =>
      ctx.apply(
        Secret,
        { metadata: { name: 'kept' }, immutable: true, stringData: { a: '2' } },
        { recreate: true },
      ),
  }
  const edits = {
    spec: (t, drop) => t.edit(drop ? 'drop' : 'keep'),
    labels: (t, drop) => t.label({ drop: drop ? 'yes' : null }),
  }

  test.each(Object.keys(ways).flatMap((way) => Object.keys(edits).map((part) => [way, part])))(
    'deletes nothing by %s after an edit of the %s',
    async (way, part) => {
      const t = await widgetScene()
      t.skipRetryWaits()
      const dropping = gate()
      await t.run({
        owns: [{ kind: Secret, prune: true }],
        async reconcile({ metadata, spec }, ctx) {
          if (spec.text !== 'drop' && !metadata.labels?.drop) return void (await keep(ctx))
          await dropping.pass()
          await ways[way](ctx)
        },
      })
      await t.add().then(() => t.is('Ready'))
      await edits[part](t, true)
      await dropping.reached
      t.proxy.holdWatches({ resource: 'widgets' })
      await edits[part](t, false)
      const before = t.seen.length
      dropping.open()
      await expect.poll(() => t.seen.length).toBeGreaterThan(before)
      await t.is('Ready').then(t.quiet)
      expect(t.proxy.count({ verb: 'delete' })).toBe(0)
    },
  )

  test('deletes nothing after an edit of a kind that has no generation', async () => {
    const t = await widgetScene()
    const dropping = gate()
    const seen: string[] = []
    await t.start(
      defineController(ConfigMap, {
        selector: 'mine',
        owns: [{ kind: Secret, prune: true }],
        reconcile: async ({ data }, ctx) =>
          void (seen.push(data.want), await (data.want === 'yes' ? keep(ctx) : dropping.pass())),
      }),
    )
    await t.client.create(ConfigMap, { metadata: { name: 'a', labels: { mine: '' } }, data: { want: 'yes' } })
    await expect.poll(() => t.client.get(Secret, 'kept')).toBeDefined()
    await t.client.patch(ConfigMap, 'a', { data: { want: 'no' } })
    await dropping.reached
    t.proxy.holdWatches({ resource: 'configmaps' })
    await t.client.patch(ConfigMap, 'a', { data: { want: 'yes' } })
    dropping.open()
    await expect.poll(() => seen.slice(-2)).toEqual(['no', 'yes'])
    expect(t.proxy.count({ verb: 'delete' })).toBe(0)
  })

  test('still prunes if someone changes an annotation during every reconcile', async () => {
    const t = await widgetScene()
    await t.run({
      owns: [{ kind: Secret, prune: true }],
      async reconcile({ spec }, ctx) {
        if (spec.text === 'first') await keep(ctx)
        else if (t.seen.length < 20)
          await t.client.patch(Widget, 'a', { metadata: { annotations: { beat: `${t.seen.length}` } } })
      },
    })
    await t.add().then(() => t.is('Ready'))
    const deletion = t.proxy.inject(
      { verb: 'delete' },
      faults.before(() => expect(t.seen.length).toBeLessThan(6)),
    )
    await t.edit('second')
    await t.untilGone(Secret, 'kept')
    expect(deletion.hits).toBe(1)
  })
})

test('a child that is orphaned just before it would be pruned stays', async () => {
  const t = await widgetScene()
  await t.run({
    owns: [{ kind: Secret, prune: true }],
    reconcile: async ({ spec }, ctx) => void (await ctx.apply(Secret, { metadata: { name: spec.text } })),
  })
  await t.add().then(() => t.is('Ready'))
  const orphan = () => t.client.patch(Secret, 'first', { metadata: { ownerReferences: null } })
  t.proxy.inject({ verb: 'delete' }, faults.before(orphan), { times: 1 })
  await t.edit('second').then(() => t.is('Ready'))
  expect(await t.client.get(Secret, 'first')).toBeDefined()
})

test.each([
  ['its record', (annotations) => annotations],
  ["an earlier release's mark", ({ 'evenkeel.dev/owner': owner }) => ({ 'evenkeel.dev/owner': owner })],
])(
  'a copy of a label-owned child that carries %s is neither pruned nor deleted with the owner',
  async (_, copied) => {
    const t = await widgetScene()
    const [name, copy] = [`${t.namespace}-child`, `${t.namespace}-copy`]
    await t.run({
      owns: [{ kind: PriorityClass, byLabel: true, prune: true }],
      reconcile: async (_, ctx) => void (await ctx.apply(PriorityClass, { metadata: { name }, value: 1 })),
    })
    await t.add().then(() => t.is('Ready'))
    const child = await t.client.get(PriorityClass, name)
    await t.client.create(
      PriorityClass,
      fromBackup(child, { name: copy, annotations: copied(child.metadata.annotations) }),
    )
    await t.edit('second').then(() => t.is('Ready'))
    await t.client.delete(Widget, 'a').then(() => t.untilGone(Widget, 'a'))
    await t.quiet()
    expect([
      await t.client.get(PriorityClass, name),
      (await t.client.get(PriorityClass, copy))?.value,
    ]).toEqual([undefined, 1])
  },
)

test.each([
  ['ctx.delete', (ctx) => ctx.delete(Secret, 'late')],
  ['ctx.client.delete', (ctx) => ctx.client.delete(Secret, 'late')],
])('a cleanup that uses %s finds an object that is not cached yet', async (_, remove) => {
  const t = await widgetScene()
  await t.run({
    watches: [{ kind: Secret, verbs: ['delete'] }],
    finalizer: { ...emptyFinalizer, cleanup: async (_, ctx) => void (await remove(ctx)) },
  })
  await t.add().then(() => t.is('Ready'))
  t.proxy.holdWatches({ resource: 'secrets' })
  await t.client.create(Secret, { metadata: { name: 'late' } })
  await t.client.delete(Widget, 'a').then(() => t.untilGone(Widget, 'a'))
  expect(await t.client.get(Secret, 'late')).toBeUndefined()
})

test('ctx.delete leaves an object that takes the name between its read and its request', async () => {
  const t = await widgetScene()
  const secret = { metadata: { name: 'lock' } }
  await t.client.create(Secret, secret)
  const replace = () => t.client.delete(Secret, 'lock').then(() => t.client.create(Secret, secret))
  t.proxy.inject({ verb: 'delete', resource: 'secrets' }, faults.before(replace), { times: 1 })
  await t.run({
    watches: [{ kind: Secret, verbs: ['delete'] }],
    finalizer: { ...emptyFinalizer, cleanup: (_, ctx) => ctx.delete(Secret, 'lock') },
  })
  await t.add().then(() => t.is('Ready'))
  await t.client.delete(Widget, 'a').then(() => t.untilGone(Widget, 'a'))
  expect(await t.client.get(Secret, 'lock')).toBeDefined()
})

test("a first apply does not take a person's object that is not cached yet", async () => {
  const t = await widgetScene()
  await t.run()
  t.proxy.holdWatches({ resource: 'configmaps' })
  const theirs = await t.client.create(ConfigMap, { metadata: { name: 'a' }, data: { text: 'theirs' } })
  await t.add()
  await expect.poll(async () => (await t.get()).status?.observedGeneration).toBe(1)
  expect(await t.client.get(ConfigMap, 'a')).toEqual(theirs)
})

test('an orphan is not taken back by an owner whose deletion is not cached yet', async () => {
  const t = await widgetScene()
  await t.run()
  await t.add('a', {}, { finalizers: ['example.com/hold'] }).then(() => t.is('Ready'))
  await t.quiet()
  const before = t.seen.length
  t.proxy.holdWatches({ resource: 'widgets' })
  await t.client.delete(Widget, 'a', { propagation: 'Orphan' })
  await expect.poll(() => t.seen.length).toBeGreaterThan(before)
  await t.quiet()
  expect((await t.client.get(ConfigMap, 'a')).metadata.ownerReferences).toBeUndefined()
})
