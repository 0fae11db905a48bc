import { createClient } from 'evenkeel'
import { Deployment, Job, Namespace, Pod, ServiceAccount } from 'evenkeel/kinds'
import { faults, startFaultProxy, startScriptedPods } from 'evenkeel/testing'
import { randomUUID } from 'node:crypto'
import { beforeEach, expect, inject, onTestFinished, test } from 'vitest'

const kubeconfig = inject('kubeconfig')
let client, namespace

beforeEach(async () => {
  namespace = `pods-${randomUUID()}`
  client = createClient({ kubeconfig, namespace })
  await client.create(Namespace, { metadata: { name: namespace } })
  await expect.poll(() => client.get(ServiceAccount, 'default')).toBeDefined()
  return () => client.close()
})

async function play(script?, options?) {
  const pods = await startScriptedPods({ kubeconfig, namespace, script, ...options })
  onTestFinished(() => pods.stop())
  return pods
}

const containers = (...names) => names.map((name) => ({ name, image: 'none' }))
const podSpec = (more?) => ({ restartPolicy: 'Never', containers: containers('main'), ...more })
const createPod = (spec?, metadata?) =>
  client.create(Pod, { metadata: { name: 'p', ...metadata }, spec: podSpec(spec) })
const status = () => expect.poll(async () => (await client.get(Pod, 'p'))?.status)
const terminated = (fields) => ({ state: { terminated: fields } })

// The model has no indexed Jobs.
test.skipIf(inject('inMemory'))('Jobs fail and complete through the real Job controller', async () => {
  const pods = await play(() => ({ exitCode: pods.started.length === 1 ? 3 : 0 }))
  const spec = {
    completions: 2,
    parallelism: 2,
    completionMode: 'Indexed',
    backoffLimitPerIndex: 0,
    template: { spec: podSpec() },
  }
  await client.create(Job, { metadata: { name: 'mixed' }, spec })
  await expect
    .poll(async () => (await client.get(Job, 'mixed')).status)
    .toMatchObject({ succeeded: 1, failed: 1 })
  await client.create(Job, { metadata: { name: 'good' }, spec: { template: { spec: podSpec() } } })
  await expect
    .poll(async () => (await client.get(Job, 'good')).status.conditions)
    .toContainEqual(expect.objectContaining({ type: 'Complete', status: 'True' }))
  expect(pods.started).toHaveLength(3)
})

test('a Deployment becomes available with no script', async () => {
  await play()
  const labels = { app: 'web' }
  const template = { metadata: { labels }, spec: { containers: containers('main') } }
  await client.create(Deployment, {
    metadata: { name: 'web' },
    spec: { replicas: 2, selector: { matchLabels: labels }, template },
  })
  await expect.poll(async () => (await client.get(Deployment, 'web')).status.availableReplicas).toBe(2)
})

test('exit code, message and log come through the API server', async () => {
  await play(() => ({
    exitCode: 2,
    message: `${'x'.repeat(5000)}end`,
    log: 'one\ntwo\n',
    containers: { side: { log: 'aside' } },
  }))
  await createPod({ containers: containers('main', 'side') })
  await status().toMatchObject({
    phase: 'Failed',
    containerStatuses: [
      terminated({ exitCode: 2, reason: 'Error', message: `${'x'.repeat(4093)}end` }),
      terminated({ exitCode: 0 }),
    ],
  })
  expect(await client.logs('p', { container: 'main' })).toBe('one\ntwo\n')
  expect(await client.logs('p', { container: 'main', tailLines: 1, limitBytes: 2 })).toBe('tw')
  expect(await client.logs('p', { container: 'side' })).toBe('aside')
})

test('a failed init container keeps the rest from starting', async () => {
  await play(() => ({ containers: { clone: { exitCode: 128, log: 'no route' } } }))
  await createPod({ initContainers: containers('prepare', 'clone') })
  await status().toMatchObject({
    phase: 'Failed',
    initContainerStatuses: [terminated({ exitCode: 0 }), terminated({ exitCode: 128 })],
    containerStatuses: [{ state: { waiting: { reason: 'PodInitializing' } } }],
  })
  expect(await client.logs('p', { container: 'clone' })).toBe('no route')
  await expect(client.logs('p', { container: 'main' })).rejects.toThrow('waiting to start')
})

test.each([
  [
    { ends: 'eviction' },
    'Never',
    {
      phase: 'Failed',
      reason: 'Evicted',
      conditions: expect.arrayContaining([expect.objectContaining({ type: 'DisruptionTarget' })]),
    },
  ],
  [{ ends: 'deadline' }, 'OnFailure', { phase: 'Failed', reason: 'DeadlineExceeded' }],
  [
    { exitCode: 137, reason: 'OOMKilled' },
    'Never',
    { phase: 'Failed', containerStatuses: [terminated({ reason: 'OOMKilled' })] },
  ],
  [
    { waiting: 'ImagePullBackOff' },
    'Never',
    { phase: 'Pending', containerStatuses: [{ state: { waiting: { reason: 'ImagePullBackOff' } } }] },
  ],
  [
    { exitCode: 1 },
    'OnFailure',
    {
      phase: 'Running',
      containerStatuses: [{ restartCount: 1, state: { waiting: { reason: 'CrashLoopBackOff' } } }],
    },
  ],
])('%o under restartPolicy %s', async (outcome, restartPolicy, expected) => {
  await play(() => outcome)
  await createPod({ restartPolicy })
  await status().toMatchObject(expected)
})

test('a pod runs until the test ends it', async () => {
  const pods = await play(() => ({ ends: 'never', log: 'working' }))
  await expect(pods.end('p')).rejects.toThrow('has not started')
  await createPod()
  await status().toMatchObject({ phase: 'Running' })
  await expect(pods.end('p', { containers: { other: {} } })).rejects.toThrow('no container "other"')
  await pods.end('p')
  expect((await client.get(Pod, 'p')).status.phase).toBe('Succeeded')
  expect(await client.logs('p')).toBe('working')
})

test('a pod runs until the promise of its script resolves', async () => {
  let finish
  await play(() => new Promise((resolve) => (finish = resolve)))
  await createPod()
  await status().toMatchObject({ phase: 'Running' })
  finish({ exitCode: 1 })
  await status().toMatchObject({ phase: 'Failed' })
})

test('a deleted pod is stopped, goes, and its name can be used again', async () => {
  const pods = await play(() => ({ ends: 'never' }))
  await createPod({}, { finalizers: ['example.com/hold'] })
  await status().toMatchObject({ phase: 'Running' })
  await client.delete(Pod, 'p', { gracePeriodSeconds: 3600 })
  await status().toMatchObject({ phase: 'Failed', containerStatuses: [terminated({ exitCode: 143 })] })
  await client.patch(Pod, 'p', { metadata: { finalizers: null } })
  await status().toBeUndefined()
  await createPod()
  await status().toMatchObject({ phase: 'Running' })
  expect(pods.started).toHaveLength(2)
})

test('lost replies and outages do not stop a pod', async () => {
  const proxy = await startFaultProxy({ kubeconfig })
  onTestFinished(() => proxy.stop())
  const pods = await play(undefined, { kubeconfig: proxy.kubeconfig })
  proxy.inject({ resource: 'bindings' }, faults.lostReply(), { times: 1 })
  proxy.inject({ subresource: 'status' }, faults.unavailable(), { times: 2 })
  await createPod()
  await status().toMatchObject({ phase: 'Succeeded' })
  expect(pods.started).toHaveLength(1)
})

test('a script that throws fails the test when the pods stop', async () => {
  const pods = await play(() => {
    throw new Error('bad script')
  })
  await createPod()
  await expect.poll(() => pods.started).toHaveLength(1)
  await expect(pods.stop()).rejects.toThrow('bad script')
})
