import { defineAdmission, defineKind } from 'evenkeel'
import { Deployment, Pod, Role, ServiceAccount } from 'evenkeel/kinds'
import { installCrds } from 'evenkeel/testing'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { loopbackWebhooks, unregisterWebhooks, untilWebhooksInForce } from '../../src/testing/webhooks.js'
import { range } from '../runtime/support.js'
import { leastPrivilege } from '../support/least-privilege.js'
import { startScene } from '../support/scene.js'
import { caches, kubectlIn } from './support.js'

const guarded = { guarded: 'yes' }
const containers = [{ name: 'app', image: 'ours/app:1', resources: { requests: { cpu: '1' } } }]
const scales = {
  stored: { scale: { spec: '.spec.replicas', status: '.status.readyReplicas' } },
  old: { scale: { spec: '.spec.size', status: '.status.ready' } },
}

async function setUp() {
  const t = await startScene()
  const kubectl = kubectlIn(t)
  const scale = ({ apiVersion, plural }, name, replicas) =>
    kubectl(`replace --raw /apis/${apiVersion}/namespaces/${t.namespace}/${plural}/${name}/scale -f-`, {
      ...{ apiVersion: 'autoscaling/v1', kind: 'Scale', metadata: { name, namespace: t.namespace } },
      spec: { replicas },
    })
  return { ...t, kubectl, scale }
}

const deployment = (name, labels = {}) => ({
  metadata: { name, labels },
  spec: {
    ...{ replicas: 3, paused: true, selector: { matchLabels: { name } } },
    template: { metadata: { labels: { name } }, spec: { containers } },
  },
})

test('an admission on Pods sees a debug container, a resize, labels in a status, and an eviction', async () => {
  const { client, kubectl, namespace, ...t } = await setUp()
  await client.apply(ServiceAccount, { metadata: { name: 'default' } })
  await client.create(Pod, { metadata: { name: 'p', labels: guarded }, spec: { containers } })
  await client.create(Pod, { metadata: { name: 'other' }, spec: { containers } })
  const manager = await t.start(
    defineAdmission(Pod, {
      selector: guarded,
      operations: ['UPDATE', 'DELETE'],
      validate({ metadata, spec }, { operation, dryRun }) {
        if (operation === 'DELETE') return `it must stay${dryRun ? ', even in a dry run' : ''}`
        if (!metadata.labels?.guarded) return 'keep the label'
        if (spec.ephemeralContainers?.some(({ image }) => !image.startsWith('ours/')))
          return 'a foreign image'
        if (spec.containers[0].resources.requests.cpu === '8') return 'too much CPU'
      },
    }),
  )
  expect(await kubectl('debug p --profile=general --image=theirs/shell')).toContain('a foreign image')
  expect(await kubectl('debug p --profile=general --image=ours/shell')).toBe('allowed')
  const resize = { spec: { containers: [{ name: 'app', resources: { requests: { cpu: '8' } } }] } }
  // Before 1.33, a server has no such subresource.
  expect(await kubectl(`patch pod p --subresource=resize -p ${JSON.stringify(resize)}`)).toMatch(
    /too much CPU|could not find|not found|invalid subresource/,
  )

  const writeStatus = (patch) => client.patch(Pod, 'p', patch, { subresource: 'status' })
  await expect(writeStatus({ metadata: { labels: null } })).rejects.toThrow('keep the label')

  const evict = (name, deleteOptions?) =>
    kubectl(`create --raw /api/v1/namespaces/${namespace}/pods/${name}/eviction -f-`, {
      ...{ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name }, deleteOptions },
    })
  expect(await evict('p')).toMatch(/it must stay$/m)
  expect(await evict('p', { dryRun: ['All'] })).toContain('even in a dry run')
  expect(await evict('other')).toBe('allowed')

  await manager.abort()
  expect((await writeStatus({ status: { message: 'no replica answers' } })).status.message).toBeDefined()
})

test("an admission sees the metadata that a Binding gives a Pod, and the scheduler's own need no replica", async () => {
  const { client, kubectl, namespace, ...t } = await setUp()
  await client.apply(ServiceAccount, { metadata: { name: 'default' } })
  for (const name of ['p', 'q'])
    await client.create(Pod, { metadata: { name, labels: guarded }, spec: { containers } })
  const manager = await t.start(
    defineAdmission(Pod, {
      selector: guarded,
      mutate({ metadata: { annotations } }) {
        if (annotations?.rack) annotations.rack = annotations.rack.toLowerCase()
      },
      validate({ metadata, spec }) {
        if (spec.nodeName) return 'leave the node to the scheduler'
        if (metadata.annotations?.trusted || metadata.labels.trusted) return 'not trusted'
      },
    }),
  )
  const bind = (path, metadata) =>
    kubectl(`create --raw /api/v1/namespaces/${namespace}/${path} -f-`, {
      ...{ apiVersion: 'v1', kind: 'Binding', metadata, target: { name: 'a-node' } },
    })
  for (const path of ['pods/p/binding', 'bindings'])
    for (const marks of ['labels', 'annotations'])
      expect(await bind(path, { name: 'p', [marks]: { trusted: 'yes' } })).toContain('not trusted')
  expect(await bind('bindings', { name: 'p', annotations: { rack: 'B7' } })).toBe('allowed')
  expect((await client.get(Pod, 'p')).metadata.annotations).toEqual({ rack: 'b7' })

  await manager.abort()
  const labels = { 'topology.kubernetes.io/zone': 'west' }
  expect(await bind('pods/q/binding', { name: 'q', labels })).toBe('allowed')
})

test('a deletion that has begun can end, whoever asks, however large the object, and while no replica answers', async () => {
  const { client, kubectl, namespace, ...t } = await setUp()
  const { Cache } = caches({ versions: undefined })
  const manager = await t.start(
    [Pod, Cache].map((kind) =>
      defineAdmission(kind, {
        operations: ['UPDATE', 'DELETE'],
        mutate: ({ metadata }) => (metadata.labels = { ...metadata.labels, seen: 'yes' }),
        validate: (_, { operation }) => (operation === 'DELETE' && isAllowed ? undefined : 'no'),
      }),
    ),
  )
  let isAllowed = true
  await client.apply(ServiceAccount, { metadata: { name: 'default' } })
  const { uid } = await client.get(ServiceAccount, 'default').then(({ metadata }) => metadata)
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ServiceAccount', name: 'default', uid }]
  const metadata = { name: 'x', finalizers: ['example.com/a', 'example.com/b'], ownerReferences }
  // In JSON each of these takes six bytes, so the review of an update is over the limit.
  const args = ['<'.repeat(1_450_000)]
  const large = { spec: { nodeName: 'a-node', containers: [{ ...containers[0], args }] } }
  expect(await kubectl(`create --raw /api/v1/namespaces/${namespace}/pods -f-`, { ...large, metadata })).toBe(
    'allowed',
  )
  await client.create(Cache, { metadata, spec: { replicas: 1 } })
  const many = range(3000).map((name) => `example.com/${name}`)
  await client.create(Cache, { metadata: { name: 'many', finalizers: many }, spec: { replicas: 1 } })
  for (const kind of [Pod, Cache]) await client.delete(kind, 'x')

  isAllowed = false
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'x' } }
  expect(await kubectl(`create --raw /api/v1/namespaces/${namespace}/pods/x/eviction -f-`, eviction)).toBe(
    'allowed',
  )
  await client.patch(Cache, 'many', { metadata: { finalizers: many.slice(1) } })
  await client.patch(Pod, 'x', { metadata: { finalizers: ['example.com/b'] } })
  for (const edit of [
    { metadata: { finalizers: null }, spec: { replicas: 2 } },
    { metadata: { finalizers: null, annotations: { a: 'b' } } },
    { metadata: { finalizers: null, generateName: 'y' } },
    { metadata: { ownerReferences: [{ ...ownerReferences[0], controller: true }] } },
  ])
    await expect(client.patch(Cache, 'x', edit)).rejects.toThrow('denied the request: no')

  await manager.abort()
  for (const kind of [Pod, Cache])
    await client.patch(kind, 'x', { metadata: { finalizers: null, ownerReferences: null } })
  // As the kubelet does, once the containers have ended.
  expect(await kubectl('delete pod x --grace-period=0 --force --wait=false')).toBe('allowed')
  expect([await client.get(Pod, 'x'), await client.get(Cache, 'x')]).toEqual([undefined, undefined])
})

test('handlers see the scaling of a Deployment, and not the revision that comes with its status', async () => {
  const { client, scale, ...t } = await setUp()
  await client.create(Deployment, deployment('web', guarded))
  await client.create(Deployment, deployment('other'))
  await t.start(
    defineAdmission(Deployment, {
      selector: guarded,
      matchConditions: [{ name: 'paused', expression: 'object.spec.paused == true' }],
      mutate: ({ spec }) => (spec.replicas = Math.min(spec.replicas, 5)),
      validate: ({ spec }, { old }) =>
        spec.replicas <= old.spec.replicas ? `${spec.replicas} is no more` : undefined,
    }),
  )
  expect(await scale(Deployment, 'web', 0)).toContain('0 is no more')
  expect(await scale(Deployment, 'web', 3)).toBe('allowed')
  expect(await scale(Deployment, 'other', 0)).toBe('allowed')
  expect(await scale(Deployment, 'web', 50)).toBe('allowed')
  expect((await client.get(Deployment, 'web')).spec.replicas).toBe(5)
  const annotate = (annotations) =>
    client.patch(Deployment, 'web', { metadata: { annotations } }, { subresource: 'status' })
  await annotate({ 'deployment.kubernetes.io/revision': '7' })
  await expect(annotate({ note: 'x' })).rejects.toThrow('5 is no more')
})

test("an admission sees the scaling of our resource at any version, and of someone else's", async () => {
  const { client, scale, ...t } = await setUp()
  const { Cache, Alpha } = caches(scales.stored, scales.old)
  const theirs = caches({
    spec: z.object({ pool: z.object({ nodes: z.int() }) }),
    versions: undefined,
    scale: { ...scales.stored.scale, spec: '.spec.pool.nodes' },
  }).Cache
  await installCrds(t, [theirs])
  await t.start([
    defineAdmission(Cache, {
      validate: ({ spec }) => (spec.replicas > 4 ? `not in ${spec.zone}` : undefined),
    }),
    defineAdmission(defineKind({ group: theirs.group, version: 'v1', kind: 'Cache' }), {
      validate: ({ spec }) => (spec.pool.nodes > 4 ? 'too many nodes' : undefined),
    }),
  ])
  await client.create(Cache, { metadata: { name: 'c' }, spec: { replicas: 1, zone: 'west' } })
  await client.create(theirs, { metadata: { name: 'c' }, spec: { pool: { nodes: 1 } } })
  expect(await scale(Cache, 'c', 5)).toContain('not in west')
  expect(await scale(Alpha, 'c', 5)).toContain('not in west')
  expect(await scale(Alpha, 'c', 4)).toBe('allowed')
  expect(await scale(theirs, 'c', 5)).toContain('too many nodes')
})

const ruled = () =>
  caches(
    {
      ...scales.stored,
      spec: z.object({ replicas: z.int(), zone: z.string().max(9).optional() }).meta({
        rules: [
          { rule: 'self.replicas % 2 == 1', message: 'must be odd' },
          { rule: 'self.replicas <= oldSelf.replicas + 2', message: 'grows too fast' },
        ],
      }),
      status: z.object({
        readyReplicas: z.int().meta({ rules: [{ rule: 'self < 100', message: 'implausible' }] }),
      }),
    },
    scales.old,
  )

test("the stored version's CEL rules hold for every write through another, and admissions see only the real one", async () => {
  const { client, scale, ...t } = await setUp()
  const { Cache, Alpha } = ruled()
  const users = new Set()
  await t.start(defineAdmission(Cache, { validate: (_, { user }) => void users.add(user.username) }))
  const create = (size) => client.create(Alpha, { metadata: { generateName: 'c-' }, spec: { size } })
  await expect(create(2)).rejects.toThrow(/as v1, .*must be odd/)
  const { name } = (await create(1)).metadata
  await expect(client.patch(Alpha, name, { spec: { size: 5 } })).rejects.toThrow('grows too fast')
  await client.patch(Alpha, name, { spec: { size: 3 } })
  expect(await scale(Alpha, name, 4)).toContain('must be odd')
  expect(await scale(Alpha, name, 5)).toBe('allowed')
  const report = (ready) => client.patch(Alpha, name, { status: { ready } }, { subresource: 'status' })
  await expect(report(100)).rejects.toThrow('implausible')
  await report(5)
  expect(await client.list(Cache, { namespace: t.namespace })).toMatchObject([
    { spec: { replicas: 5 }, status: { readyReplicas: 5 } },
  ])
  expect(users.size).toBe(1)
})

test('under the roles of an earlier release, what cannot be checked goes through, and says what to do', async () => {
  const { scale, namespace, ...t } = await setUp()
  const { Cache, Alpha } = ruled()
  const controllers = [
    defineAdmission(Cache, { validate: ({ spec }) => (spec.replicas > 9 ? 'no' : undefined) }),
  ]
  const webhooks = await loopbackWebhooks(`${namespace}/hooks`)
  onTestFinished(() => unregisterWebhooks(t.client, webhooks))
  const kubeconfig = await leastPrivilege({
    kubeconfig: t.kubeconfig,
    through: t.proxy.kubeconfig,
    controllers,
    webhooks,
    namespaces: [namespace],
  })
  await t.start(controllers, { webhooks, kubeconfig })
  await untilWebhooksInForce(t.kubeconfig, controllers)
  for (const role of await t.client.list(Role, { namespace }))
    await t.client.update(Role, {
      ...role,
      rules: role.rules.filter(({ apiGroups }) => apiGroups[0] !== Cache.group),
    })

  const create = () =>
    t.client.create(Alpha, { metadata: { name: 'c' }, spec: { size: 2 } }).then(() => 'allowed', String)
  await t.client.create(Cache, { metadata: { name: 'd' }, spec: { replicas: 9 } })
  await expect.poll(create).toBe('allowed')
  expect(await scale(Cache, 'd', 11)).toBe('allowed')
  expect(JSON.stringify(t.logs)).toMatch(/cannot create resource[^]*Apply the output of/)
  expect(t.takeRefusals()).not.toEqual([])
})
