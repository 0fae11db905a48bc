import { defineKind } from 'evenkeel'
import { CustomResourceDefinition, Deployment, Job, Pod, ResourceQuota, StatefulSet } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { describe, expect, onTestFinished, test } from 'vitest'
import { widgetScene } from '../support.js'
import { deployment, job, podSpec, sceneWithPods } from './support.js'

const awaiting = (kind, manifest, options?) => ({
  owns: [{ kind, ready: true }],
  reconcile: async ({ spec }, ctx) => ctx.ready(await ctx.apply(kind, manifest(spec.text), options)),
})
const podsOf = (t) => t.client.list(Pod, { namespace: t.namespace })

describe('a pod that a quota refuses', () => {
  test.each([
    ['StatefulSet', awaiting(StatefulSet, deployment)],
    [
      'Job',
      {
        owns: [{ kind: Job, ready: true }],
        reconcile: async (_, ctx) => void (await ctx.runJob(job('app'))),
      },
    ],
  ])('is a wait that names it, for a %s', async (_, options) => {
    const t = await sceneWithPods()
    await t.client.create(ResourceQuota, { metadata: { name: 'few' }, spec: { hard: { 'count/pods': '0' } } })
    await expect.poll(async () => (await t.client.get(ResourceQuota, 'few')).status?.used).toBeDefined()
    await t.run(options)
    await t.add()
    expect(await t.is('QuotaExceeded')).toMatchObject({
      state: 'Reconciling',
      message: expect.stringMatching(/: a pod is refused: exceeded quota: few, /),
    })
    await t.client.delete(ResourceQuota, 'few')
    await t.is('Ready')
    expect(await t.events()).toEqual(expect.not.arrayContaining([expect.stringContaining('ChildStalled')]))
  })
})

test("the pods of a Deployment's earlier spec explain nothing, also after a roll-back", async () => {
  const t = await sceneWithPods()
  const manifest = (image) => {
    const child = deployment(image)
    // No scheduler takes this pod, so it is neither ready nor in trouble.
    if (image === 'gated') child.spec.template.spec.nodeName = 'nowhere'
    return child
  }
  await t.run(awaiting(Deployment, manifest))
  await t.add('a', { text: 'gated' }).then(() => t.is('Deployment a: 0 of 1 available'))
  await t.edit('missing').then(() => t.is('ImagePullBackOff'))
  await t.edit('gated').then(() => t.is('Deployment a: 0 of 1 available'))
  expect(await podsOf(t)).toHaveLength(2)
})

describe("a StatefulSet's stuck pod", () => {
  const options = (more) => awaiting(StatefulSet, (image) => deployment(image, { replicas: 2, ...more }))

  test('is replaced when the very first spec is mended', async () => {
    const t = await sceneWithPods()
    await t.run(options({ updateStrategy: { type: 'RollingUpdate' } }))
    await t.add('a', { text: 'missing' }).then(() => t.is('ImagePullBackOff'))
    await t.edit('good').then(() => t.is('Ready'))
    expect(t.images()).toEqual(['missing', 'good', 'good'])
  })

  test('is replaced each time that the same mistake is made and undone', async () => {
    const t = await sceneWithPods()
    await t.run(options({}))
    await t.add().then(() => t.is('Ready'))
    for (let round = 0; round < 2; round++) {
      await t.edit('missing').then(() => t.is('ImagePullBackOff'))
      await t.edit('first').then(() => t.is('Ready'))
    }
    expect(t.images()).toEqual(['first', 'first', 'missing', 'first', 'missing', 'first'])
  })

  test('stays if the spec that it has comes back while the watch lags', async () => {
    const t = await sceneWithPods()
    await t.run(options({}))
    await t.add('a', { text: 'missing' }).then(() => t.is('ImagePullBackOff'))
    const undo = () => t.client.patch(StatefulSet, 'a', { spec: deployment('missing').spec })
    const hold = t.proxy.hold({ verb: 'get', resource: 'widgets' })
    await t.edit('good')
    await hold.reached
    t.proxy.holdWatches({ resource: 'statefulsets' })
    await undo()
    hold.remove()
    await expect.poll(() => t.proxy.count({ verb: 'get', resource: 'widgets', code: 200 })).toBeGreaterThan(0)
    await t.quiet()
    expect(t.proxy.count({ verb: 'delete' })).toBe(0)
  })

  test("stays if the StatefulSet is someone else's, of which a part is applied", async () => {
    const t = await sceneWithPods()
    await t.client.apply(StatefulSet, deployment('missing'))
    await expect.poll(t.images).toEqual(['missing'])
    await t.client.apply(StatefulSet, deployment('good'))
    await expect.poll(async () => (await t.client.get(StatefulSet, 'a')).status.observedGeneration).toBe(2)
    const part = { metadata: { name: 'a', labels: { seen: 'yes' } } }
    await t.run(awaiting(StatefulSet, () => part, { owner: false, adopt: true }))
    await t.add().then(() => t.is('OldPodNotReady'))
    await t.quiet()
    expect(t.proxy.count({ verb: 'delete' })).toBe(0)
  })

  test('has ten minutes if it is still starting up', async () => {
    const t = await widgetScene()
    await t.run(options({}))
    await t.add()
    await expect.poll(() => podsOf(t)).toHaveLength(1)
    const startTime = new Date(t.clock.now()).toISOString()
    const conditions = [{ type: 'Ready', status: 'False', lastTransitionTime: startTime }]
    await t.client.patch(
      Pod,
      'a-0',
      { status: { phase: 'Running', startTime, conditions } },
      { subresource: 'status' },
    )
    await t.edit('second').then(() => t.is('OldPodNotReady'))
    await t.quiet()
    await t.clock.advance(300_000)
    await t.quiet()
    expect(t.proxy.count({ verb: 'delete' })).toBe(0)
    await t.clock.advance(300_000)
    await expect.poll(async () => (await podsOf(t))[0]?.spec.containers[0].image).toBe('second')
  })

  test('stays if the new revision fails too, though the watch does not show that yet', async () => {
    const t = await sceneWithPods()
    await t.run(
      awaiting(StatefulSet, (text) => {
        const set = deployment('missing', { replicas: 2, podManagementPolicy: 'Parallel' })
        set.spec.template.metadata = { ...set.spec.template.metadata, annotations: { text } }
        return set
      }),
    )
    await t.add().then(() => t.is('ImagePullBackOff'))
    const allFail = async () =>
      (await podsOf(t)).filter(
        ({ status }) => status.containerStatuses?.[0].state.waiting?.reason === 'ImagePullBackOff',
      )
    await expect.poll(allFail).toHaveLength(2)
    await t.quiet()
    t.proxy.holdWatches({ resource: 'pods' })
    const hold = t.proxy.hold({ verb: 'list', resource: 'pods' })
    await t.edit('second')
    // Under this policy, Kubernetes replaces the last pod by itself.
    await expect.poll(() => t.images().length).toBeGreaterThan(2)
    await expect.poll(allFail).toHaveLength(2)
    hold.remove()
    await expect.poll(async () => (await t.get()).status.observedGeneration).toBe(2)
    await t.quiet()
    expect(t.proxy.count({ verb: 'delete' })).toBe(0)
  })

  test('stays if it has changed since it was judged, and is named if it may not be deleted', async () => {
    const t = await sceneWithPods()
    await t.run(options({}))
    await t.add('a', { text: 'missing' }).then(() => t.is('ImagePullBackOff'))
    const deletion = { verb: 'delete', resource: 'pods' }
    const touch = () => t.client.patch(Pod, 'a-0', { metadata: { labels: { touched: '' } } })
    t.proxy.inject(deletion, faults.before(touch), { times: 1 })
    t.proxy.inject(deletion, faults.forbidden(), { skip: 1 })
    await t.edit('good')
    await expect.poll(t.events).toContainEqual(expect.stringMatching(/^Warning PodNotReplaced: Pod a-0/))
    await t.is(
      'StatefulSet a: 0 of 2 ready: pod a-0 is not ready, and keeps an earlier spec until it is deleted',
    )
    await t.label({ again: '' })
    await t.quiet()
    expect(t.proxy.requests(deletion).map(({ code }) => code)).toEqual([409, 403])
  })
})

test('an operator with fewer permissions still gives a cause, replaces a refused Job, and gets Ready', async () => {
  const t = await sceneWithPods()
  t.proxy.inject({ verb: ['list', 'watch'], resource: ['events', 'replicasets'] }, faults.forbidden())
  await t.run({
    owns: [Job, { kind: Deployment, ready: true }],
    async reconcile({ spec: { text } }, ctx) {
      const template = {
        spec: { ...podSpec('app', 'Never'), priorityClassName: text === 'first' ? 'absent' : undefined },
      }
      await ctx.ready(await ctx.runJob(job('app', { template })))
      await ctx.apply(Deployment, deployment(text))
    },
  })
  await t.add().then(() => t.is('WaitingForChild'))
  await t.edit('missing').then(() => t.is('ImagePullBackOff'))
  await t.edit('good').then(() => t.is('Ready'))
})

describe('under one key', () => {
  const keyed = (t) => ({
    owns: [{ kind: Job, ready: true }],
    async reconcile({ spec }, ctx) {
      // It differs in each reconcile, which is what a key is for.
      const manifest = job(spec.text, { activeDeadlineSeconds: 9000 + t.seen.length })
      await ctx.ready(await ctx.runJob(manifest, { key: 'v1' }))
    },
  })
  const created = (t) =>
    t.proxy.requests({ verb: 'create', resource: 'jobs' }).filter(({ serverCode }) => serverCode === 201)

  test.each([0, 1, 2])(
    'a Job that never started is replaced after an edit, with a crash after write %i',
    async (skip) => {
      const t = await sceneWithPods()
      t.skipRetryWaits()
      const manager = await t.run(keyed(t))
      await t.add('a', { text: 'missing' }).then(() => t.is('ImagePullBackOff'))
      await t.label({ only: 'metadata' }).then(t.quiet)
      expect(t.proxy.count({ verb: 'delete' })).toBe(0)
      const crash = faults.after(() => void manager.abort().then(() => t.run(keyed(t))))
      t.proxy.inject({ verb: 'write', resource: ['jobs', 'widgets'] }, crash, { skip, times: 1 })
      await t.edit('good').then(() => t.is('Ready'))
      await t.edit('better').then(() => t.is('Ready'))
      expect(created(t)).toHaveLength(2)
    },
  )

  test('a Job that runs is not replaced after an edit, nor run again once a person has deleted it', async () => {
    const t = await sceneWithPods()
    await t.run(keyed(t))
    await t.add('a', { text: 'slow' })
    await expect.poll(() => t.pods.started).toHaveLength(1)
    await t.edit('good').then(() => t.is('WaitingForChild'))
    await t.client.delete(Job, created(t)[0].name)
    await t.is('ChildStalled')
    expect(created(t)).toHaveLength(1)
  })
})

test('a Job that started while the watch lagged is not replaced', async () => {
  const t = await sceneWithPods()
  await t.run({
    owns: [{ kind: Job, ready: true }],
    reconcile: async ({ spec }, ctx) => ctx.ready(await ctx.runJob(job(spec.text))),
  })
  await t.add('a', { text: 'missing' }).then(() => t.is('ImagePullBackOff'))
  t.proxy.holdWatches({ resource: 'pods' })
  await t.pods.end(t.pods.started[0], { ends: 'never' })
  await t.edit('good')
  await expect.poll(async () => (await t.get()).status.observedGeneration).toBe(2)
  await t.quiet()
  expect(t.proxy.count({ verb: 'delete' })).toBe(0)
})

test('a Job that gets its pod just before its deletion is not replaced', async () => {
  const t = await sceneWithPods()
  await t.client.create(ResourceQuota, { metadata: { name: 'few' }, spec: { hard: { 'count/pods': '0' } } })
  await expect.poll(async () => (await t.client.get(ResourceQuota, 'few')).status?.used).toBeDefined()
  await t.run({
    owns: [{ kind: Job, ready: true }],
    reconcile: async ({ spec }, ctx) => ctx.ready(await ctx.runJob(job(spec.text))),
  })
  const jobs = () => t.client.list(Job, { namespace: t.namespace })
  await t.add('a', { text: 'slow' }).then(() => t.is('QuotaExceeded'))
  const hold = t.proxy.hold({ verb: 'delete', resource: 'jobs' })
  await t.edit('good')
  await hold.reached
  await t.client.delete(ResourceQuota, 'few')
  await expect.poll(async () => (await jobs())[0].status.ready).toBe(1)
  hold.remove()
  await expect.poll(async () => (await t.get()).status.observedGeneration).toBe(2)
  await t.quiet()
  expect(t.proxy.requests({ verb: 'delete' }).map(({ code }) => code)).toEqual([409])
})

test('a pod is ready with a new image only once that runs, and a rolled-out workload costs one list', async () => {
  const t = await sceneWithPods()
  await t.run({
    owns: [Pod, { kind: Deployment, ready: true }],
    async reconcile({ spec }, ctx) {
      await ctx.ready(await ctx.apply(Pod, { metadata: { name: 'p' }, spec: podSpec(spec.text) }))
      await ctx.apply(Deployment, deployment(spec.text))
    },
  })
  await t.add().then(() => t.is('Ready'))
  await t.edit('missing').then(() => t.is('Pod p: image missing cannot be pulled: not found'))
  expect((await t.client.get(Deployment, 'a')).metadata.generation).toBe(1)
  await t.edit('good').then(() => t.is('Ready'))
  await t.quiet()
  t.proxy.clearRequests()
  await t.label({ again: '' })
  await t.quiet()
  expect(t.proxy.requests({ verb: ['list', 'apply'] })).toEqual([])
})

test('an error while ctx.ready looks at the pods cannot be caught into Ready', async () => {
  const t = await widgetScene()
  await t.run({
    owns: [{ kind: Deployment, ready: true }],
    async reconcile({ spec }, ctx) {
      if (spec.text === 'second') await ctx.ready(await ctx.get(Deployment, 'a')).catch(() => {})
    },
  })
  for (const image of ['one', 'two']) await t.client.apply(Deployment, deployment(image, { replicas: 0 }))
  await expect.poll(async () => (await t.client.get(Deployment, 'a')).status.observedGeneration).toBe(2)
  await t.add().then(() => t.is('Ready'))
  await t.quiet()
  t.proxy.inject(
    { verb: 'list', resource: 'pods' },
    faults.status({ code: 400, reason: 'BadRequest', message: 'no' }),
  )
  await t.edit('second').then(() => t.is('Stalled'))
})

test('a custom kind with no status subresource is ready once it exists, and any other waits', async () => {
  const t = await widgetScene()
  const group = `${t.namespace}.example.com`
  const [Rule, Machine] = await Promise.all(
    [{ kind: 'Rule' }, { kind: 'Machine', subresources: { status: {} } }].map(
      async ({ kind, subresources }) => {
        const plural = `${kind.toLowerCase()}s`
        const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
        const versions = [{ name: 'v1', served: true, storage: true, schema, subresources }]
        const crd = await t.client.create(CustomResourceDefinition, {
          metadata: { name: `${plural}.${group}` },
          spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
        })
        onTestFinished(() => void t.client.delete(CustomResourceDefinition, crd).catch(() => {}))
        await t.until(CustomResourceDefinition, crd.metadata.name, 'Ready')
        return defineKind({ group, version: 'v1', kind })
      },
    ),
  )
  t.skipRetryWaits()
  await t.run({
    owns: [Rule, Machine],
    async reconcile(_, ctx) {
      for (const kind of [Rule, Machine]) await ctx.ready(await ctx.apply(kind, { metadata: { name: 'a' } }))
    },
  })
  await t.add().then(() => t.is('Machine a: its controller has not seen this generation yet'))
  await t.client.patch(Machine, 'a', { status: { phase: 'Up' } }, { subresource: 'status' })
  await t.is('Ready')
  await t.client.patch(Rule, 'a', {
    status: { conditions: [{ type: 'Ready', status: 'False', observedGeneration: 1 }] },
  })
  await t.is('Rule a: Ready is False')
})
