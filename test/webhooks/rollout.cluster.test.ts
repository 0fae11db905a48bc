import { readFileSync, writeFileSync } from 'node:fs'
import { createManager, defineAdmission, defineController, defineResource } from 'evenkeel'
import {
  ClusterRole,
  ConfigMap,
  CustomResourceDefinition,
  Pod,
  Secret,
  Service,
  ServiceAccount,
  ValidatingWebhookConfiguration,
} from 'evenkeel/kinds'
import { createLogger } from 'evenkeel/observe'
import { applyManifests, startFaultProxy } from 'evenkeel/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { parseDocument } from 'yaml'
import { ControllerRunner } from '../../src/cli/dev/controller-runner.js'
import { manifestsFor } from '../../src/cli/manifests/objects.js'
import { untilInForce } from '../../src/testing/least-privilege.js'
import { freePort } from '../../src/testing/ports.js'
import { loopbackWebhooks, unregisterWebhooks } from '../../src/testing/webhooks.js'
import { startScene } from '../support/scene.js'
import { Widget } from '../support/widget.js'
import { admissionReview, caches, call } from './support.js'

const idle = (kind) => defineController(kind, { reconcile() {} })
const guard = defineAdmission(ConfigMap, { name: 'guard', selector: 'guard', validate: () => 'no' })
const loopback = async () => `127.0.0.1:${await freePort()}`

async function setUp() {
  const t = await startScene()
  const webhooks = await loopbackWebhooks(`${t.namespace}/hooks`)
  onTestFinished(() => unregisterWebhooks(t.client, webhooks))
  const name = `hooks.${t.namespace}`
  const policies = async () =>
    (await t.client.get(ValidatingWebhookConfiguration, name))?.webhooks
      ?.filter(({ name }) => !name.includes('-schema'))
      .map(({ failurePolicy }) => failurePolicy)
  /** Asks one replica, as the API server would. */
  const ask = async (address, path, resource, labels = {}, namespace = t.namespace) => {
    const object = { metadata: { labels } }
    const review = admissionReview({ resource: { group: '', version: 'v1', resource }, namespace, object })
    const { response } = JSON.parse((await call(`https://${address}${path}`, review)).text)
    return response.allowed ? (response.patch ? atob(response.patch) : 'allowed') : response.status.message
  }
  async function untilSynced() {
    // Each change starts a sync, which ends before the next begins.
    const syncs = () => t.proxy.count({ verb: 'get', resource: 'secrets' })
    const before = syncs()
    const touch = () =>
      t.client.patch(Secret, 'hooks-webhook-tls', { metadata: { labels: { n: String(syncs()) } } })
    await expect.poll(async () => (await touch(), syncs())).toBeGreaterThan(before + 4)
  }
  return { ...t, webhooks, name, policies, ask, untilSynced }
}

test("a call for another release's admission is answered by those of ours that the request is for", async () => {
  const { webhooks, ask, ...t } = await setUp()
  await t.start(
    [
      guard,
      defineAdmission(Secret, { mutate: (secret) => (secret.type = 'ours') }),
      defineAdmission(Secret, { namespaceSelector: 'team=a', validate: () => 'not in team a' }),
    ],
    { webhooks },
  )
  const { address } = webhooks
  expect(await ask(address, '/validate/removed', 'services')).toBe('allowed')
  expect(await ask(address, '/validate/renamed', 'configmaps')).toBe('allowed')
  expect(await ask(address, '/validate/renamed', 'configmaps', { guard: '' })).toBe('no')
  expect(await ask(address, '/validate/renamed', 'configmaps', { guard: '' }, 'kube-system')).toBe('allowed')
  expect(await ask(address, '/validate/guard', 'services', { guard: '' })).toBe('allowed')
  expect(await ask(address, '/validate/renamed', 'secrets')).toBe('allowed')
  expect(await ask(address, '/mutate/renamed', 'secrets')).toContain('ours')
})

test('a new admission fails closed only once the Service leads to ready pods of one release', async () => {
  const { client, namespace, policies, clock, ...t } = await setUp()
  const selector = { app: 'hooks' }
  await client.apply(ServiceAccount, { metadata: { name: 'default' } })
  await client.create(Service, {
    metadata: { name: 'hooks' },
    spec: { selector, clusterIP: 'None', ports: [{ port: 443 }] },
  })
  const addPod = (name) =>
    client.create(Pod, {
      metadata: { name, labels: { ...selector, 'pod-template-hash': name } },
      spec: { containers: [{ name: 'c', image: 'c' }] },
    })
  const setReady = (name, status) =>
    client.patch(
      Pod,
      name,
      { status: { conditions: [{ type: 'Ready', status }] } },
      { subresource: 'status' },
    )
  const start = async (definitions) =>
    t.start(definitions, { webhooks: { address: await loopback(), service: `${namespace}/hooks` } })
  /** Lets the manager look a few times, with long enough between for the Service to follow. */
  async function policiesLater() {
    const looks = () => t.proxy.count({ verb: 'list', resource: 'pods' })
    const before = looks()
    await expect.poll(async () => (await clock.advance('10s'), looks())).toBeGreaterThan(before + 2)
    return policies()
  }

  await Promise.all(['old', 'new'].map(addPod))
  await setReady('old', 'True')
  const first = await start(guard)
  expect(await policiesLater()).toEqual(['Ignore'])
  await client.delete(Pod, 'old')
  expect(await policiesLater()).toEqual(['Ignore'])
  await setReady('new', 'True')
  await expect.poll(async () => (await clock.advance('2s'), policies())).toEqual(['Fail'])

  await first.abort()
  await addPod('newer')
  await start([guard, defineAdmission(Secret, { selector: 'guard', validate() {} })])
  expect(await policies()).toEqual(['Fail', 'Ignore'])

  // This rollout never ends.
  await clock.advance('10m')
  await expect.poll(async () => (await clock.advance('2s'), policies())).toEqual(['Fail', 'Fail'])
  expect(JSON.stringify(t.logs)).toContain('The rollout is not over after 10 minutes')
})

test('an admission that was in force comes back in force, if a replica that starts is the first to restore it', async () => {
  const { client, webhooks, policies, name, namespace, ...t } = await setUp()
  const leaderElection = { namespace, name: 'hooks' }
  await t.start([idle(Widget), guard], { webhooks, leaderElection })
  await expect.poll(policies).toEqual(['Fail'])
  await t.untilSynced()
  const proxy = await startFaultProxy({ kubeconfig: t.kubeconfig, namespace })
  onTestFinished(() => proxy.stop())

  const slowLeader = t.proxy.hold({ verb: 'get', resource: 'validatingwebhookconfigurations' })
  await client.delete(ValidatingWebhookConfiguration, name)
  await t.start([idle(Widget), guard], {
    ...{ leaderElection, kubeconfig: proxy.kubeconfig },
    webhooks: { ...webhooks, address: await loopback() },
  })
  expect(await policies()).toEqual(['Ignore'])
  slowLeader.remove()
  await expect.poll(policies).toEqual(['Fail'])
})

test('a release with no admission answers for the last one, and then removes it for good', async () => {
  const { webhooks, policies, ask, namespace, ...t } = await setUp()
  const leaderElection = { namespace, name: 'hooks' }
  const start = async (definitions, address) =>
    t.start(definitions, { webhooks: { ...webhooks, address }, leaderElection })
  const leader = await start([idle(Widget), guard], webhooks.address)
  await expect.poll(policies).toEqual(['Fail'])
  const address = await loopback()
  await start([idle(Widget)], address)
  expect(await ask(address, '/validate/guard', 'configmaps', { guard: '' })).toBe('allowed')
  expect(await policies()).toEqual(['Fail'])

  void leader.stop()
  await expect.poll(policies).toBeUndefined()
})

test('a standby of an earlier release does not bring back a registration that was removed', async () => {
  const { client, webhooks, policies, name, namespace, ...t } = await setUp()
  const leaderElection = { namespace, name: 'hooks' }
  await t.start(idle(Widget), { leaderElection })
  await client.create(Widget, { metadata: { name: 'w' }, spec: {} })
  await t.until(Widget, 'w', 'Ready')
  await t.start([idle(Widget), guard], { webhooks, leaderElection })
  expect(await policies()).toEqual(['Ignore'])

  await client.delete(ValidatingWebhookConfiguration, name)
  await t.untilSynced()
  expect(await policies()).toBeUndefined()
})

test('with no flag, the manifests of both releases are enough to remove the last admission', async () => {
  const { client, policies, name, namespace, kubeconfig, ...t } = await setUp()
  async function release(controllers) {
    const options = { name: 'hooks', namespace, namespaces: [namespace], leaderElection: true }
    await applyManifests({ kubeconfig }, manifestsFor(controllers, options))
    const asAccount = `${t.proxy.kubeconfig}-hooks`
    const config = parseDocument(readFileSync(t.proxy.kubeconfig, 'utf8'))
    config.setIn(['users', 0, 'user', 'as'], `system:serviceaccount:${namespace}:hooks`)
    writeFileSync(asAccount, String(config))
    for (const [apiGroups, resources, resourceNames] of [
      [[''], ['secrets'], ['hooks-webhook-tls']],
      [['coordination.k8s.io'], ['leases']],
    ])
      await untilInForce(
        kubeconfig,
        `system:serviceaccount:${namespace}:hooks`,
        { apiGroups, resources, resourceNames, verbs: ['get'] },
        namespace,
      )
    const leaderElection = { namespace, name: 'hooks' }
    return t.start(controllers, {
      kubeconfig: asAccount,
      leaderElection,
      webhooks: { address: await loopback() },
    })
  }
  const old = await release([idle(Widget), guard])
  await expect.poll(policies).toEqual(['Fail'])
  // One that the manager has to make again goes with its role, so an uninstall leaves nothing in any order.
  await client.delete(ValidatingWebhookConfiguration, name)
  await expect.poll(policies).toEqual(['Fail'])
  expect((await client.get(ValidatingWebhookConfiguration, name)).metadata.ownerReferences).toMatchObject([
    { uid: (await client.get(ClusterRole, name)).metadata.uid },
  ])

  vi.stubEnv('HOOKS_SERVICE_PORT_WEBHOOKS', '443')
  onTestFinished(() => void vi.unstubAllEnvs())
  await release([idle(Widget)])
  void old.stop()
  await expect.poll(policies).toBeUndefined()
})

async function installed() {
  const t = await setUp()
  const { Cache } = caches()
  const name = `caches.${Cache.group}`
  const crd = () => t.client.get(CustomResourceDefinition, name)
  const calls = async () => (await crd()).spec.conversion.webhook.clientConfig
  const log = createLogger({ level: 'silent' })
  async function startAnother(webhooks) {
    const manager = createManager({
      kubeconfig: t.kubeconfig,
      controllers: [idle(Cache)],
      namespaces: [t.namespace],
      webhooks,
      log,
    })
    onTestFinished(() => manager.abort().then(() => unregisterWebhooks(t.client, webhooks)))
    await manager.start()
  }
  const dev = new ControllerRunner({ kubeconfig: t.kubeconfig, discoverKinds() {} }, log, [t.namespace])
  return {
    ...t,
    Cache,
    crdName: name,
    crd,
    calls,
    startAnother,
    dev,
    second: await loopbackWebhooks(`${t.namespace}/second`),
  }
}

test('a second installation refuses and names the first, until that has gone', async () => {
  const { client, webhooks, Cache, crd, calls, startAnother, second, dev, namespace, ...t } =
    await installed()
  const first = await t.start(idle(Cache), { webhooks })
  const { generation } = (await crd()).metadata
  const refusal = `Another installation, ${namespace}/hooks at ${webhooks.url}, converts`
  await expect(startAnother(second)).rejects.toThrow(refusal)
  await expect(dev.start([idle(Cache)], [])).rejects.toThrow(refusal)
  await dev.stop()
  expect((await crd()).metadata.generation).toBe(generation)
  expect(await client.get(ValidatingWebhookConfiguration, `second.${namespace}`)).toBeUndefined()

  await first.abort()
  await startAnother(second)
  expect((await calls()).url).toBe(`${second.url}/convert`)
})

test('an installation behind a Service holds its CRD, also one of release 0.2.0, until a person hands it over', async () => {
  const { client, Cache, crdName, calls, startAnother, second, namespace, ...t } = await installed()
  await client.create(Service, {
    metadata: { name: 'hooks' },
    spec: { clusterIP: 'None', ports: [{ port: 443 }] },
  })
  const start = async () =>
    t.start(idle(Cache), { webhooks: { address: await loopback(), service: `${namespace}/hooks` } })
  await (await start()).abort()
  await client.patch(CustomResourceDefinition, crdName, { metadata: { annotations: null } })
  const { message } = await startAnother(second).catch((error) => error)
  expect(message).toContain(`Another installation, ${namespace}/hooks, converts`)

  await start()
  const [, key, value] = /--overwrite '(.*?)=(.*)'$/.exec(message)
  await client.patch(CustomResourceDefinition, crdName, { metadata: { annotations: { [key]: value } } })
  await startAnother(second)
  await expect.poll(() => JSON.stringify(t.logs)).toContain(`Another installation, ${namespace}/second`)
  expect((await calls()).url).toBe(`${second.url}/convert`)
})

test('a replica of an earlier release does not turn conversion on again for a CRD that needs none', async () => {
  const { Cache, crd, webhooks, ...t } = await installed()
  await t.start(idle(Cache), { webhooks })
  await t.start(idle(defineResource({ ...Cache.definition, versions: undefined })), {
    webhooks: { ...webhooks, address: await loopback() },
  })
  await t.untilSynced()
  const { metadata, spec } = await crd()
  expect([metadata.annotations, spec.conversion]).toEqual([undefined, { strategy: 'None' }])
})

test('dev leaves no address behind', async () => {
  const { Cache, crd, calls, dev } = await installed()
  await dev.start([idle(Cache)], [])
  expect((await calls()).url).toContain('127.0.0.1')
  await dev.stop()
  const { metadata, spec } = await crd()
  expect(JSON.stringify([metadata.annotations, spec])).not.toContain('127.0.0.1')
  expect(spec.conversion.strategy).toBe('Webhook')
})
