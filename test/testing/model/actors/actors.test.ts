import {
  ConfigMap,
  CustomResourceDefinition,
  DaemonSet,
  Deployment,
  Event,
  HorizontalPodAutoscaler,
  Job,
  Pod,
  PodDisruptionBudget,
  ResourceQuota,
  Secret,
  StatefulSet,
} from 'evenkeel/kinds'
import { describe, expect, test } from 'vitest'
import { crdOf } from '../../../../src/resource/crd.js'
import { startActors } from '../../../../src/testing/model/actors/actors.js'
import { readinessOf } from '../../../../src/workloads/readiness.js'
import { Widget } from '../../../support/widget.js'
import { autoscaler, budget, job, scenarios, workload } from './scenarios.js'
import { playOnModel, startModel } from './support.js'

const image = (image) => ({ spec: { template: { spec: { containers: [{ name: 'main', image }] } } } })

describe.for(Object.keys(scenarios))('%s', (name) => {
  test('ends alike in whatever order the actors work, and leaves no timer', async () => {
    const { snapshots, clock, run } = await playOnModel(scenarios[name])
    for (const seed of [1, 2]) expect((await playOnModel(scenarios[name], seed)).snapshots).toEqual(snapshots)
    await run(6000)
    expect(clock.pending()).toEqual([])
  })
})

test('one seed gives the same objects, versions and times', async () => {
  const play = async () => [
    ...(await playOnModel(scenarios['a Deployment rolls out, and back'], 3)).server.store.all(),
  ]
  expect(await play()).toEqual(await play())
})

test('objects that are none of their business give the actors no work', async () => {
  const { client, due } = await startModel()
  const { apiVersion, kind, metadata } = await client.create(Secret, { metadata: { name: 'owner' } })
  const ownerReferences = [{ apiVersion, kind, name: 'owner', uid: metadata.uid }]
  await client.create(ConfigMap, { metadata: { name: 'child', ownerReferences } })
  await client.delete(ConfigMap, 'child')
  expect(due).toEqual([])
})

test('a late garbage collector deletes the dependents of an owner whose kind has gone too', async () => {
  const { client, run } = await startModel()
  const { apiVersion, kind, metadata } = await client.create(Widget, { metadata: { name: 'w' }, spec: {} })
  const ownedBy = (uid) => [{ apiVersion, kind, name: 'w', uid }]
  const names = async () => (await client.list(Secret)).map(({ metadata }) => metadata.name)
  await client.create(Secret, { metadata: { name: 'child', ownerReferences: ownedBy(metadata.uid) } })
  await client.delete(CustomResourceDefinition, crdOf(Widget))
  await client.create(Secret, { metadata: { name: 'stray', ownerReferences: ownedBy('unseen') } })
  await run(60, 'garbage-collector')
  expect(await names()).toEqual(['child', 'stray'])
  await run()
  expect(await names()).toEqual(['stray'])
  await client.create(CustomResourceDefinition, crdOf(Widget))
  await run()
  expect(await names()).toEqual([])
})

test('a dependent is collected though its stored version is no longer served', async () => {
  const { server, client, run } = await startModel()
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Secret', name: 'gone', uid: 'gone' }]
  await client.create(Widget, { metadata: { name: 'w', ownerReferences }, spec: {} })
  const [first] = crdOf(Widget).spec.versions
  const versions = [
    { ...first, served: false, storage: false },
    { ...first, name: 'v2' },
  ]
  await client.patch(CustomResourceDefinition, crdOf(Widget), { spec: { versions } })
  await run()
  expect(server.store.list('widgets.test.evenkeel.dev')).toEqual([])
})

test('a deleted pod stays until a late Job controller has counted it', async () => {
  const { client, pods, run } = await startModel()
  await client.create(Job, job('task', 'endless'))
  await run()
  await Promise.all([pods.end(pods.started[0]), run(0, 'job')])
  await client.delete(Pod, pods.started[0])
  await run(60, 'job')
  expect(await client.list(Pod)).toHaveLength(1)
  await run()
  expect([await client.list(Pod), (await client.get(Job, 'task')).status.succeeded]).toEqual([[], 1])
})

test('an ordered StatefulSet stops its pods one at a time, from the highest', async () => {
  const { client, run } = await startModel({ stopsInMs: () => 10_000 })
  await client.create(StatefulSet, workload('db', { replicas: 3 }))
  await run()
  await client.patch(StatefulSet, 'db', { spec: { replicas: 0 } })
  const stopping = []
  for (const seconds of [5, 10, 10]) {
    await run(seconds)
    const pods = (await client.list(Pod)).filter(({ metadata }) => metadata.deletionTimestamp)
    stopping.push(...pods.map(({ metadata }) => `${metadata.name} of ${pods.length}`))
  }
  expect(stopping).toEqual(['db-2 of 1', 'db-1 of 1', 'db-0 of 1'])
})

test('actors that have stopped do nothing, and new ones take up what is stored', async () => {
  const { server, client, clock, actors, run } = await startModel()
  await client.create(Deployment, workload('stuck', {}, 'missing'))
  await run()
  await client.create(Job, job('task', 'exit-0'))
  actors.stop()
  await run()
  expect([clock.pending(), (await client.get(Job, 'task')).status]).toEqual([[], {}])
  startActors(server, { clock, random: Math.random, later: (_, work) => void work() })
  await run(1)
  await run(1)
  expect(readinessOf(await client.get(Job, 'task')).reason).toBe('Complete')
})

test.for([
  [DaemonSet, workload('agent'), 'what Kubernetes does with a DaemonSet'],
  [
    Job,
    job('task', 'exit-0', { completionMode: 'Indexed', completions: 1 }),
    'a Job whose completionMode is Indexed',
  ],
])('what is not modelled is reported, and gets no pod: %#', async ([kind, object, what]) => {
  const { client, unknown, run } = await startModel()
  await client.create(kind, object)
  await run()
  expect([unknown, await client.list(Pod)]).toEqual([[what], []])
})

test('an autoscaler acts on each 15th second, and has a timer only while there is something to do', async () => {
  const { client, clock, run } = await startModel()
  await client.create(Deployment, workload('web'))
  await client.create(HorizontalPodAutoscaler, autoscaler('web'))
  async function replicasAfter(seconds) {
    await run(seconds)
    return (await client.get(Deployment, 'web')).spec.replicas
  }
  expect([await replicasAfter(14), await replicasAfter(1), await replicasAfter(50)]).toEqual([1, 2, 2])
  expect(clock.pending()).toEqual([])
  await client.patch(Deployment, 'web', { spec: { replicas: 5 } })
  expect([await replicasAfter(9), await replicasAfter(1)]).toEqual([5, 3])
})

test('two autoscalers for one pod are reported', async () => {
  const { client, unknown, run } = await startModel()
  await client.create(Deployment, workload('web', { replicas: 2 }))
  await run()
  for (const name of ['one', 'two'])
    await client.create(HorizontalPodAutoscaler, { ...autoscaler('web'), metadata: { name } })
  await run(60)
  expect(unknown).toContain('two HorizontalPodAutoscalers for one pod')
})

test('a budget gets a disruption back when its pod is still there after two minutes', async () => {
  const { server, client, clock, run } = await startModel()
  await client.create(StatefulSet, workload('db'))
  await client.create(PodDisruptionBudget, budget('db', 'db', { maxUnavailable: 1 }))
  await run()
  const body = { metadata: { name: 'db-0' }, deleteOptions: { preconditions: { uid: 'other' } } }
  await server.send({ method: 'POST', path: '/api/v1/namespaces/shop/pods/db-0/eviction', body })
  async function allowedAfter(seconds) {
    await run(seconds)
    return (await client.get(PodDisruptionBudget, 'db')).status.disruptionsAllowed
  }
  expect([await allowedAfter(119), await allowedAfter(1), clock.pending()]).toEqual([0, 1, []])
})

test('a Job waits twice as long after each failed pod', async () => {
  const { client, pods, run } = await startModel()
  await client.create(Job, job('task', 'exit-1', { backoffLimit: 3 }))
  await run(3600)
  const times = pods.started.map(({ metadata }) => metadata.creationTimestamp.slice(14, 19))
  expect(times).toEqual(['00:00', '00:10', '00:30', '01:10'])
})

test('a rollout keeps within its surge and its unavailable pods, in any order of work', async () => {
  const { server, client, run } = await startModel({ seed: 5 })
  const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 1 } }
  await client.create(Deployment, workload('web', { replicas: 5, strategy }))
  await run()
  const [wanted, ready] = [[], []]
  server.store.subscribe(() => {
    wanted.push(server.store.list('replicasets.apps').reduce((sum, { spec }) => sum + spec.replicas, 0))
    ready.push(server.store.list('pods').filter((pod) => readinessOf(pod).state === 'Ready').length)
  })
  await client.patch(Deployment, 'web', image('two'))
  await run()
  expect([Math.max(...wanted), Math.min(...ready), ready.at(-1)]).toEqual([6, 4, 5])
})

test('a refused pod is tried ever more seldom, and its Events are combined', async () => {
  const { client, clock, run } = await startModel()
  await client.create(ResourceQuota, { metadata: { name: 'none' }, spec: { hard: { pods: '0' } } })
  await run()
  await client.create(Deployment, workload('web'))
  await run(3600)
  const notes = (await client.list(Event)).map(({ note }) => note.split(':')[0])
  expect(notes).toEqual([...Array(9).fill('Error creating'), '(combined from similar events)'])
  expect(clock.pending('retry')).toHaveLength(1)
  expect(readinessOf(await client.get(Deployment, 'web')).reason).toBe('QuotaExceeded')
})

describe('the kubelet', () => {
  const pod = (spec?) => ({
    metadata: { name: 'p' },
    spec: { containers: [{ name: 'main', image: 'one' }], ...spec },
  })

  test('starts a pod as late as it is let, and then serves its log', async () => {
    const { client, pods, run } = await startModel({ script: () => ({ ends: 'never', log: 'one\ntwo\n' }) })
    const created = await client.create(Pod, pod())
    await run(60, 'kubelet')
    expect([(await client.get(Pod, 'p')).status.phase, pods.hasPendingWrite(created)]).toEqual([
      'Pending',
      true,
    ])
    await run()
    expect([await client.logs('p', { tailLines: 1 }), pods.hasPendingWrite(created)]).toEqual([
      'two\n',
      false,
    ])
  })

  test('refuses the log of a container that has not started', async () => {
    const { client, run } = await startModel({ script: () => ({ waiting: 'ImagePullBackOff' }) })
    await client.create(Pod, pod())
    await run()
    await expect(client.logs('p')).rejects.toMatchObject({
      code: 400,
      message: expect.stringMatching(/is waiting to start/),
    })
  })

  test('restarts a container for a new image', async () => {
    const { client, run } = await startModel()
    await client.create(Pod, pod())
    await run()
    await client.patch(
      Pod,
      'p',
      { spec: { containers: [{ name: 'main', image: 'two' }] } },
      { strategic: true },
    )
    await run()
    expect((await client.get(Pod, 'p')).status.containerStatuses).toMatchObject([
      { image: 'two', restartCount: 1 },
    ])
  })

  test('turns a pod unready and ready, and evicts it', async () => {
    const { client, pods, run } = await startModel()
    await client.create(StatefulSet, workload('db'))
    await run()
    async function readyAfter(change) {
      await Promise.all([change, run()])
      return (await client.get(StatefulSet, 'db')).status.readyReplicas
    }
    const address = { namespace: 'shop', name: 'db-0' }
    expect(await readyAfter(pods.setReady(address, false))).toBeUndefined()
    expect(await readyAfter(pods.setReady(address, true))).toBe(1)
    expect([await readyAfter(pods.evict(address)), pods.started.length]).toEqual([1, 2])
  })

  test.for([
    { stopsInMs: 5000, seconds: 5, exitCode: 143 },
    { stopsInMs: Infinity, seconds: 20, exitCode: 137 },
  ])('stops a deleted pod after $seconds s, with $exitCode', async ({ stopsInMs, seconds, exitCode }) => {
    const { client, clock, run } = await startModel({ stopsInMs: () => stopsInMs })
    const spec = { terminationGracePeriodSeconds: 20, activeDeadlineSeconds: 100 }
    await client.create(Pod, { ...pod(spec), metadata: { name: 'p', finalizers: ['example.com/hold'] } })
    await run()
    await client.delete(Pod, 'p')
    await run(seconds - 1)
    expect((await client.get(Pod, 'p')).status.phase).toBe('Running')
    await run(1)
    expect((await client.get(Pod, 'p')).status.containerStatuses[0].state.terminated.exitCode).toBe(exitCode)
    expect(clock.pending()).toEqual([])
  })

  test('leaves no timer for a pod that is deleted by force', async () => {
    const { client, clock, run } = await startModel({ stopsInMs: () => Infinity })
    await client.create(Pod, pod({ activeDeadlineSeconds: 100 }))
    await run()
    await client.delete(Pod, 'p')
    expect(clock.pending()).toEqual([30_000, 100_000])
    await client.delete(Pod, 'p', { gracePeriodSeconds: 0 })
    expect(clock.pending()).toEqual([])
  })
})
