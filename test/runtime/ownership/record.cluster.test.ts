import { createClient, defineController } from 'evenkeel'
import { ConfigMap, Deployment, Job, Namespace, Secret, ServiceAccount } from 'evenkeel/kinds'
import { describe, expect, onTestFinished, test } from 'vitest'
import { deployment, job, sceneWithPods } from '../children/support.js'
import { fromBackup, Widget, widgetScene } from '../support.js'

const recordName = 'evenkeel.dev/owner-record'
const recordOn = ({ metadata }) => JSON.parse(metadata.annotations?.[recordName] ?? 'null')

/** A second namespace, which the manager watches too. */
async function neighbourOf(t) {
  const namespace = `${t.namespace}-other`
  await t.client.create(Namespace, { metadata: { name: namespace } })
  const client = createClient({ kubeconfig: t.kubeconfig, namespace })
  onTestFinished(() => client.close())
  return { namespace, client, both: { namespaces: [t.namespace, namespace] } }
}

describe.each([
  ['apply', (ctx, manifest) => ctx.apply(Secret, manifest, { initial: true })],
  ['a retained apply', (ctx, manifest) => ctx.apply(Secret, manifest, { initial: true, retain: true })],
  ['createOnce', (ctx, manifest) => ctx.createOnce(Secret, manifest)],
])('a child of %s', (_, make) => {
  let made = 0
  const options = {
    owns: [Secret],
    reconcile: async (_, ctx) =>
      void (await make(ctx, { metadata: { name: 'token' }, stringData: { token: `${++made}` } })),
  }

  test('goes to no other owner after an orphaning deletion and a restart, and back to one of its name', async () => {
    const t = await widgetScene()
    const manager = await t.run(options)
    await t.add('live').then(() => t.is('Ready', 'live'))
    const { data } = await t.client.get(Secret, 'token')
    await manager.stop()
    await t.client.delete(Widget, 'live', { propagation: 'Orphan' }).then(() => t.untilGone(Widget, 'live'))
    // Its name is the child's, which would be a hint for a child with no record.
    await t.add('token')
    await t.run(options)
    expect((await t.is('NotOwned', 'token')).message).toContain(`Widget ${t.namespace}/live`)
    await t.add('live').then(() => t.is('Ready', 'live'))
    expect((await t.client.get(Secret, 'token')).data).toEqual(data)
  })

  test('follows its owner through a restore into another namespace', async () => {
    const t = await widgetScene()
    const other = await neighbourOf(t)
    await t.run(options, other.both)
    await t.add().then(() => t.is('Ready'))
    const child = await t.client.get(Secret, 'token')
    await other.client.create(Secret, fromBackup(child))
    await other.client.create(Widget, { metadata: { name: 'b' }, spec: {} })
    await t.until(Widget, { namespace: other.namespace, name: 'b' }, 'NotOwned')
    const owner = await other.client.create(Widget, fromBackup(await t.get()))
    await t.until(Widget, owner, 'Ready')
    const restored = await other.client.get(Secret, 'token')
    expect(restored.data).toEqual(child.data)
    expect(recordOn(restored)).toMatchObject({
      owner: `Widget.${Widget.group}/${other.namespace}/a`,
      uid: owner.metadata.uid,
    })
  })

  test.each([
    ['removed', () => null],
    [
      'made to name another owner',
      (text) => text.replace('/a"', '/b"').replace(/"uid":"[^"]*"/, '"uid":"b"'),
    ],
    ['damaged', () => '{'],
  ])('gets its record back when that is %s, even while its owner is paused', async (_, edit) => {
    const t = await widgetScene()
    await t.run(options)
    await t.add().then(() => t.is('Ready'))
    await t.client.patch(Widget, 'a', { metadata: { annotations: { 'evenkeel.dev/paused': 'true' } } })
    const text = async () => (await t.client.get(Secret, 'token')).metadata.annotations?.[recordName]
    const before = await text()
    await t.client.patch(Secret, 'token', { metadata: { annotations: { [recordName]: edit(before) } } })
    await expect.poll(text).toBe(before)
  })
})

test('ctx.child finds a restored child, so that code which reads it first keeps its password', async () => {
  const t = await widgetScene()
  const options = {
    owns: [Secret],
    async reconcile(_, ctx) {
      const data = (await ctx.child(Secret, 'login'))?.data ?? { password: btoa(`${t.seen.length}`) }
      await ctx.apply(Secret, { metadata: { name: 'login' }, data })
    },
  }
  const manager = await t.run(options)
  await t.add().then(() => t.is('Ready'))
  await manager.stop()
  const { data } = await t.client.patch(Secret, 'login', { metadata: { ownerReferences: null } })
  await t.run(options)
  await expect
    .poll(async () => (await t.client.get(Secret, 'login')).metadata.ownerReferences)
    .toHaveLength(1)
  expect((await t.client.get(Secret, 'login')).data).toEqual(data)
})

test("a record on a tenant's object neither reconciles an owner in another namespace nor reaches its status", async () => {
  const t = await widgetScene()
  const tenant = await neighbourOf(t)
  await t.run({}, tenant.both)
  const { metadata } = await t.add()
  await t.is('Ready').then(t.quiet)
  const before = [t.seen.length, (await t.get()).metadata.resourceVersion]
  const genuine = recordOn(await t.client.get(ConfigMap, 'a'))
  for (const link of ['reference', 'label', 'cleanup', 'retained', 'none']) {
    const annotations = {
      [recordName]: JSON.stringify({ ...genuine, link, elsewhere: true, job: true, uid: metadata.uid }),
    }
    const forged = { metadata: { name: link, annotations, finalizers: ['evenkeel.dev/unrecorded'] } }
    await tenant.client.apply(ConfigMap, forged, { fieldManager: 'evenkeel/widget' })
  }
  await t
    .add('later')
    .then(() => t.is('Ready', 'later'))
    .then(t.quiet)
  expect([t.seen.length - 1, (await t.get()).metadata.resourceVersion]).toEqual(before)
})

describe("a tenant's record on an object of a label-owned kind", () => {
  async function start(metadata = {}) {
    const t = await widgetScene()
    t.skipRetryWaits()
    const tenant = await neighbourOf(t)
    await t.run({ owns: [{ kind: ConfigMap, byLabel: true }] }, tenant.both)
    await t.add('a', {}, metadata).then(() => t.is('Ready'))
    const genuine = recordOn(await t.client.get(ConfigMap, 'a'))
    const forge = (change = {}) => ({
      [recordName]: JSON.stringify({ ...genuine, elsewhere: true, ...change }),
    })
    return { ...t, tenant, forge }
  }

  test.each(['label', 'cleanup'])("does not reach the owner's status, with the link %s", async (link) => {
    const { tenant, forge, ...t } = await start()
    await tenant.client.create(ConfigMap, {
      metadata: { name: 'forged', annotations: forge({ link }), finalizers: ['evenkeel.dev/unrecorded'] },
    })
    await expect
      .poll(async () => (await tenant.client.get(ConfigMap, 'forged')).metadata.finalizers)
      .toBeUndefined()
    expect((await t.get()).status.createdOnce).toBeUndefined()
  })

  test('neither stalls the owner nor holds up its deletion if the object has no room for another record', async () => {
    const { tenant, forge, ...t } = await start()
    const { uid } = (await tenant.client.create(ConfigMap, { metadata: { name: 'full' } })).metadata
    const forged = forge({ uid: '0', child: uid })
    const p = '.'.repeat(256 * 1024 - Object.entries(forged).flat().join('').length - 1)
    const full = { metadata: { name: 'full', annotations: { ...forged, p } } }
    await tenant.client.apply(ConfigMap, full, { fieldManager: 'evenkeel/widget' })
    await expect.poll(() => t.proxy.count({ verb: 'apply', code: 422 })).toBeGreaterThan(0)
    await t.edit('second').then(() => t.is('Ready'))
    await t.client.delete(Widget, 'a').then(() => t.untilGone(Widget, 'a'))
  })

  test("does not take another controller's finalizer off the owner", async () => {
    const finalizers = ['children.evenkeel.dev/mail']
    const { tenant, forge, ...t } = await start({ finalizers })
    await tenant.client.create(ConfigMap, {
      metadata: { name: 'forged', annotations: forge({ controller: 'mail' }) },
    })
    await t.quiet()
    await t.edit('second').then(() => t.is('Ready'))
    expect((await t.get()).metadata.finalizers).toEqual(expect.arrayContaining(finalizers))
  })
})

test('adopt takes the retained child of another owner, but only once a person has removed its record', async () => {
  const t = await widgetScene()
  const options = {
    owns: [Secret],
    async reconcile({ metadata: { name } }, ctx) {
      const secret = { metadata: { name: 'key' }, stringData: { madeFor: name } }
      await ctx.apply(Secret, secret, { initial: true, retain: true, adopt: true })
    },
  }
  const manager = await t.run(options)
  await t.add().then(() => t.is('Ready'))
  await t.client.delete(Widget, 'a')
  await t.add('b').then(() => t.is('NotOwned', 'b'))
  await manager.stop()
  const annotations = { [recordName]: null, 'evenkeel.dev/owner': null }
  await t.client.patch(Secret, 'key', { metadata: { annotations } })
  await t.run(options)
  await t.edit('second', 'b').then(() => t.is('Ready', 'b'))
  const stored = await t.client.get(Secret, 'key')
  expect([stored.data, recordOn(stored).owner]).toEqual([
    { madeFor: btoa('a') },
    expect.stringMatching(/\/b$/),
  ])
})

test("the runtime's annotations on an owner are not passed on, and so neither keep a child nor restart its pods", async () => {
  const t = await widgetScene()
  t.skipRetryWaits()
  await t.run({
    owns: [{ kind: Deployment, prune: true }],
    async reconcile({ metadata: { annotations }, spec }, ctx) {
      const manifest = deployment('app', { replicas: 0 })
      manifest.metadata.annotations = manifest.spec.template.metadata.annotations = annotations
      if (spec.text === 'first') await ctx.apply(Deployment, manifest)
    },
  })
  const annotations = { team: 'x', 'evenkeel.dev/retain': 'true', [recordName]: 'of its own owner' }
  await t.add('a', {}, { annotations }).then(() => t.is('Ready'))
  const child = await t.client.get(Deployment, 'a')
  expect(recordOn(child).uid).toBe((await t.get()).metadata.uid)
  expect(Object.keys(child.spec.template.metadata.annotations)).not.toContain(recordName)
  await t.edit('second')
  await t.untilGone(Deployment, 'a')
})

describe('ctx.delete', () => {
  test("of a kind in owns leaves another owner's object and a person's, and deletes what the controller made", async () => {
    const t = await widgetScene()
    const names = ['child', 'target', 'bare', 'created', 'of-b', 'held-by-b', 'persons', 'empty', 'patched']
    const map = (name: string) => ({ metadata: { name }, data: { name } })
    await t.client.create(ConfigMap, { metadata: { name: 'empty' } })
    for (const name of ['persons', 'patched']) await t.client.create(ConfigMap, map(name))
    await t.run({
      async reconcile({ metadata: { name }, spec }, ctx) {
        if (spec.text === 'delete') for (const each of names) await ctx.delete(ConfigMap, each)
        if (spec.text === 'force') for (const each of names) await ctx.client.delete(ConfigMap, each)
        if (spec.text !== 'first') return
        await ctx.apply(ConfigMap, map(name === 'a' ? 'child' : 'of-b'))
        await ctx.apply(ConfigMap, map(name === 'a' ? 'target' : 'held-by-b'), { owner: false })
        if (name !== 'a') return
        await ctx.apply(ConfigMap, { metadata: { name: 'bare' } }, { owner: false })
        if (!(await ctx.get(ConfigMap, 'created'))) await ctx.client.create(ConfigMap, map('created'))
        await ctx.patch(ConfigMap, 'patched', { data: { more: '' } })
      },
    })
    const left = async () =>
      (await t.client.list(ConfigMap, { namespace: t.namespace }))
        .map(({ metadata }) => metadata.name)
        .filter((name) => names.includes(name))
    for (const name of ['a', 'b']) await t.add(name).then(() => t.is('Ready', name))
    await t.edit('rest', 'b').then(() => t.is('Ready', 'b'))
    await t.edit('delete').then(() => t.is('Ready'))
    expect(await left()).toEqual(['empty', 'held-by-b', 'of-b', 'patched', 'persons'])
    expect(JSON.stringify(t.logs)).toContain('ctx.client.delete deletes whatever has the name')
    await t.edit('force').then(() => t.is('Ready'))
    expect(await left()).toEqual([])
  })
})

describe('a second program whose controller has the same name', () => {
  const program = (child: string) =>
    defineController(ServiceAccount, {
      selector: 'served',
      owns: [{ kind: Secret, prune: true }],
      reconcile: async ({ metadata: { labels } }, ctx) =>
        void (await ctx.apply(Secret, { metadata: { name: `${child}-${labels.served}` } })),
    })

  test('prunes its own children, and not those of the first', async () => {
    const t = await widgetScene()
    const names = async () =>
      (await t.client.list(Secret, { namespace: t.namespace })).map(({ metadata }) => metadata.name)
    await t.client.create(ServiceAccount, { metadata: { name: 'a', labels: { served: '1' } } })
    for (const name of ['pull', 'push'])
      await t.start(program(name), { leaderElection: { namespace: t.namespace, name } })
    await expect.poll(names).toEqual(['pull-1', 'push-1'])
    await t.client.patch(ServiceAccount, 'a', { metadata: { labels: { served: '2' } } })
    await expect.poll(names).toEqual(['pull-2', 'push-2'])
    expect(t.proxy.count({ verb: 'delete', resource: 'secrets' })).toBe(2)
  })

  test('does not fight over the record of a child that both apply, as when a Lease is renamed', async () => {
    const t = await widgetScene()
    t.skipRetryWaits()
    await t.client.create(ServiceAccount, { metadata: { name: 'a', labels: { served: '1' } } })
    await t.start(program('pull'), { leaderElection: { namespace: t.namespace, name: 'old' } })
    await expect.poll(() => t.client.get(Secret, 'pull-1')).toBeDefined()
    await t.start(program('pull'), { leaderElection: { namespace: t.namespace, name: 'new' } })
    const applies = () => t.proxy.count({ verb: 'apply', resource: 'secrets' })
    await expect.poll(applies).toBeGreaterThanOrEqual(3)
    await t.quiet()
    expect(applies()).toBe(3)
  })
})

test('two controllers that apply their own fields to one child do not fight over its record', async () => {
  const t = await widgetScene()
  const part = (name: string) =>
    defineController(ServiceAccount, {
      name,
      selector: 'served',
      owns: [ConfigMap],
      reconcile: async (_, ctx) =>
        void (await ctx.apply(ConfigMap, { metadata: { name: 'both' }, data: { [name]: '' } })),
    })
  t.skipRetryWaits()
  await t.start([part('left'), part('right')])
  await t.client.create(ServiceAccount, { metadata: { name: 'a', labels: { served: '' } } })
  await expect
    .poll(async () => (await t.client.get(ConfigMap, 'both'))?.data)
    .toEqual({ left: '', right: '' })
  await t.quiet()
  expect(t.proxy.count({ verb: 'apply', resource: 'configmaps' })).toBeLessThanOrEqual(3)
})

test.each([
  ['as they are', (annotations) => annotations],
  ['in a new map', (annotations) => ({ ...annotations })],
])(
  "a Job whose pods get its owner's annotations %s runs once, whatever the runtime adds to those",
  async (_, copy) => {
    const t = await sceneWithPods()
    let ended = 0
    await t.start(
      defineController(ServiceAccount, {
        selector: 'served',
        owns: [Job],
        async reconcile({ metadata: { annotations } }, ctx) {
          const manifest = job('app')
          manifest.spec.template.metadata = { annotations: copy(annotations) }
          await ctx.ready(await ctx.runJob(manifest))
          ended++
        },
      }),
    )
    await t.client.create(ServiceAccount, { metadata: { name: 'a', labels: { served: '' } } })
    await expect.poll(() => ended).toBeGreaterThan(0)
    expect(t.proxy.count({ verb: 'create', resource: 'jobs' })).toBe(1)
  },
)
