import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { crdOf, defineAdmission, defineController, defineResource } from 'evenkeel'
import {
  ConfigMap,
  CustomResourceDefinition,
  MutatingWebhookConfiguration,
  Secret,
  ValidatingWebhookConfiguration,
} from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { expect, onTestFinished, test } from 'vitest'
import { issueCertificate } from '../../src/runtime/webhooks/certificates/issue.js'
import { certificatesIn } from '../../src/runtime/webhooks/certificates/source.js'
import { freePort } from '../../src/testing/ports.js'
import { loopbackWebhooks, unregisterWebhooks } from '../../src/testing/webhooks.js'
import { startScene } from '../support/scene.js'
import { caches, call } from './support.js'

const stamp = defineAdmission(ConfigMap, {
  name: 'stamp',
  selector: 'stamp',
  mutate: (map) => (map.data = { stamped: 'yes' }),
})
const guard = defineAdmission(ConfigMap, { name: 'guard', selector: 'guard', validate: () => 'no' })
const idle = (kind) => defineController(kind, { reconcile() {} })

async function setUp() {
  const t = await startScene()
  const webhooks = await loopbackWebhooks(`${t.namespace}/hooks`)
  onTestFinished(() => unregisterWebhooks(t.client, webhooks))
  const name = `hooks.${t.namespace}`
  const entries = async (kind) => (await t.client.get(kind, name))?.webhooks
  const trusted = async () =>
    certificatesIn(atob((await entries(MutatingWebhookConfiguration))[0].clientConfig.caBundle ?? ''))
  const served = async (url = webhooks.url) => (await call(url)).certificate
  const write = () =>
    t.client.create(ConfigMap, { metadata: { name: 'm', labels: { stamp: '' } } }, { dryRun: true })
  const works = () =>
    write().then(
      ({ data }) => data?.stamped === 'yes',
      () => false,
    )
  return { ...t, webhooks, name, entries, trusted, served, write, works }
}

test.each([
  ['the certificate has grown old', 6000, (t) => t.clock.advance('6000h')],
  ['the Secret is deleted', 0, (t) => t.client.delete(Secret, 'hooks-webhook-tls')],
])('two replicas rotate in stages when %s, and no call fails', async (_, hoursAgo, cause) => {
  const t = await setUp()
  const { clock, webhooks, trusted, served } = t
  const other = `127.0.0.1:${await freePort()}`
  // The API server's clock does not move, so the first certificate is issued in the past.
  const now = clock.now.bind(clock)
  clock.now = () => now() - hoursAgo * 3_600_000
  await Promise.all([
    t.start(stamp, { webhooks }),
    t.start(stamp, { webhooks: { ...webhooks, address: other } }),
  ])
  const both = () => Promise.all([served(), served(`https://${other}`)])
  const [first, second] = await both()
  expect(second.serialNumber).toBe(first.serialNumber)
  await expect.poll(t.works).toBe(true)

  /** Moves the clock in steps, and checks at each that whatever is served is trusted. */
  const after = (step: string, look) =>
    expect.poll(async () => {
      const certificates = await both()
      const cas = await trusted()
      for (const certificate of certificates)
        problems.push(...(cas.some((ca) => certificate.verify(ca.publicKey)) ? [] : ['untrusted']))
      await t.write().catch((error) => problems.push(error.message))
      await clock.advance(step)
      return look(certificates, cas)
    })
  const problems = []
  await cause(t)
  await after('0s', (_, cas) => cas.length).toBe(2)
  expect(await both()).toMatchObject([first, first].map(({ serialNumber }) => ({ serialNumber })))
  await after('5s', (certificates) =>
    certificates.some(({ serialNumber }) => serialNumber === first.serialNumber),
  ).toBe(false)
  await after('4m', (_, cas) => cas.length).toBe(1)
  expect(problems).toEqual([])

  const { data } = await t.client.get(Secret, 'hooks-webhook-tls')
  expect(Object.keys(data)).toEqual(['ca.crt', 'tls.crt', 'tls.key'])
  expect(JSON.stringify(t.logs)).not.toMatch(/PRIVATE KEY|LS0tLS1CRUdJTi/)
})

test('what is applied again without a CA, deleted or damaged is put right', async () => {
  const { client, webhooks, name, ...t } = await setUp()
  const { Cache, Alpha } = caches()
  await t.start([stamp, idle(Cache)], { webhooks })
  const converts = () =>
    client.list(Alpha, { namespace: t.namespace }).then(
      () => true,
      () => false,
    )
  const conversion = async () =>
    (await client.get(CustomResourceDefinition, `caches.${Cache.group}`)).spec.conversion
  const registered = await conversion()
  await client.create(Cache, { metadata: { name: 'c' }, spec: { replicas: 1 } })

  await client.apply(CustomResourceDefinition, crdOf(Cache), { force: true, fieldManager: 'gitops' })
  await expect.poll(conversion).toEqual(registered)
  await client.patch(CustomResourceDefinition, `caches.${Cache.group}`, {
    spec: { conversion: { strategy: 'None', webhook: null } },
  })
  await expect.poll(conversion).toEqual(registered)
  await expect.poll(converts).toBe(true)

  await client.patch(MutatingWebhookConfiguration, name, [
    { op: 'remove', path: '/webhooks/0/clientConfig/caBundle' },
  ])
  await expect.poll(t.trusted).toHaveLength(1)
  await client.delete(MutatingWebhookConfiguration, name)
  await expect.poll(() => t.entries(MutatingWebhookConfiguration)).toHaveLength(2)

  const before = await t.served()
  await client.patch(Secret, 'hooks-webhook-tls', { data: { 'tls.key': btoa('spoilt') } })
  await expect.poll(async () => (await t.served()).serialNumber).not.toBe(before.serialNumber)
  await expect.poll(t.works).toBe(true)
})

test('a manager removes the registrations that its module no longer declares', async () => {
  const { client, webhooks, entries, ...t } = await setUp()
  const { Cache } = caches()
  const names = async () =>
    (await Promise.all([MutatingWebhookConfiguration, ValidatingWebhookConfiguration].map(entries))).map(
      (each) => each?.map(({ name }) => name.split('.')[0]),
    )
  const run = async (definitions) => (await t.start(definitions, { webhooks })).abort()
  await run([stamp, guard, idle(Cache)])
  expect(await names()).toEqual([
    ['cache-versions', 'stamp'],
    ['guard', 'cache-schema'],
  ])
  await run([guard])
  expect(await names()).toEqual([undefined, ['guard']])
  await run([idle(defineResource({ ...Cache.definition, versions: undefined }))])
  expect(await names()).toEqual([undefined, undefined])
  expect((await client.get(CustomResourceDefinition, `caches.${Cache.group}`)).spec.conversion).toEqual({
    strategy: 'None',
  })
})

test('a standby serves, and is ready before its caches are', async () => {
  const { webhooks, ...t } = await setUp()
  const { Cache } = caches()
  const probes = `127.0.0.1:${await freePort()}`
  t.proxy.inject({ resource: 'caches' }, faults.unavailable())
  const leaderElection = { namespace: t.namespace }
  t.start([stamp, idle(Cache)], { webhooks, leaderElection, healthProbeAddress: probes }).catch(() => {})
  await expect
    .poll(() =>
      fetch(`http://${probes}/readyz`).then(
        ({ status }) => status,
        () => 0,
      ),
    )
    .toBe(200)
  await expect.poll(t.works).toBe(true)
  expect(t.proxy.count({ resource: 'leases', verb: ['get', 'write'] })).toBe(0)
})

test('certificates in files are followed, and the old CA stays trusted', async () => {
  const { webhooks, ...t } = await setUp()
  const certDir = mkdtempSync(join(tmpdir(), 'evenkeel-certificates-'))
  onTestFinished(() => rmSync(certDir, { recursive: true }))
  const start = () => t.start(stamp, { webhooks: { ...webhooks, certDir } })
  await expect(start()).rejects.toThrow('It needs tls.crt and tls.key')
  async function renew() {
    const { ca, cert, key } = issueCertificate(['127.0.0.1'], Date.now())
    for (const [file, pem] of Object.entries({ 'ca.crt': ca, 'tls.crt': cert, 'tls.key': key }))
      writeFileSync(join(certDir, file), pem.replaceAll('\n', '\r\n'))
    return certificatesIn(cert)[0].serialNumber
  }
  await renew()
  await start()
  await expect.poll(t.works).toBe(true)
  const renewed = await renew()
  await expect.poll(async () => (await t.clock.advance('10s'), (await t.served()).serialNumber)).toBe(renewed)
  await expect.poll(t.trusted).toHaveLength(2)
  expect(await t.client.list(Secret, { namespace: t.namespace })).toEqual([])
})

test('a manager whose Service does not exist registers nothing, and says what to do', async () => {
  const { webhooks, entries, ...t } = await setUp()
  await expect(t.start(stamp, { webhooks: { ...webhooks, url: undefined } })).rejects.toThrow(
    /Service .*hooks for the webhooks does not exist.*--webhook-url/,
  )
  expect(await entries(MutatingWebhookConfiguration)).toBeUndefined()
})
