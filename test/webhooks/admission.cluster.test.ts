import { createClient, defineAdmission, defineController, TransientError } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { createLogger } from 'evenkeel/observe'
import { installCrds } from 'evenkeel/testing'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { metric, startScene } from '../support/scene.js'
import { caches } from './support.js'

const named = (name: string, more = {}) => ({ metadata: { name }, ...more })
const selector = { admit: 'yes' }
const labelled = (name: string, data = {}) => ({ metadata: { name, labels: selector }, data })

async function startWithWarnings() {
  const t = await startScene()
  const warnings = []
  const log = createLogger({ format: 'json', write: (line) => warnings.push(line) })
  const client = createClient({ kubeconfig: t.kubeconfig, namespace: t.namespace, log })
  onTestFinished(() => client.close())
  return { ...t, client, warnings: () => warnings.join() }
}

test('handlers get the request, may read, and may warn', async () => {
  const { client, warnings, ...t } = await startWithWarnings()
  const seen = []
  const manager = await t.start(
    defineAdmission(ConfigMap, {
      selector,
      operations: ['CREATE', 'UPDATE', 'DELETE'],
      reads: [Secret],
      async mutate(map, { get, list }) {
        const owner = (await get(Secret, 'owner')).metadata.name
        map.data = { ...map.data, owner, secrets: String((await list(Secret, { selector })).length) }
      },
      validate(map, { operation, old, dryRun, user, warn }) {
        seen.push([operation, map.data.n, old?.data.n, dryRun, user.groups.includes('system:masters')])
        warn(`saw\n${operation}`)
        if (operation === 'DELETE' && map.data.n === '2') return 'it is in use'
      },
    }),
  )
  await client.create(Secret, labelled('owner'))
  await client.create(ConfigMap, named('unselected'))
  await client.create(ConfigMap, labelled('m', { n: '0' }), { dryRun: true })
  expect((await client.create(ConfigMap, labelled('m', { n: '1' }))).data).toEqual({
    n: '1',
    owner: 'owner',
    secrets: '1',
  })
  await client.patch(ConfigMap, 'm', { data: { n: '2' } })
  await expect(client.delete(ConfigMap, 'm')).rejects.toMatchObject({
    code: 403,
    message: expect.stringContaining('it is in use'),
  })
  expect(seen).toEqual([
    ['CREATE', '0', undefined, true, true],
    ['CREATE', '1', undefined, false, true],
    ['UPDATE', '2', '1', false, true],
    ['DELETE', '2', '2', false, true],
  ])
  expect(warnings()).toContain('saw CREATE')
  expect(
    await metric(manager, 'controller_runtime_webhook_requests_total', { webhook: '/validate/configmap' }),
  ).toBe(4)
})

test('a mutator is called again after a later one has changed the object', async () => {
  const { client, ...t } = await startScene()
  await t.start([
    defineAdmission(ConfigMap, {
      selector,
      mutate: ({ data }) =>
        (data.keys = Object.keys(data)
          .filter((key) => key !== 'keys')
          .join()),
    }),
    defineAdmission(ConfigMap, { selector, mutate: ({ data }) => (data.late = 'yes') }),
  ])
  expect((await client.create(ConfigMap, labelled('m', { a: '1' }))).data.keys).toBe('a,late')
})

test('a handler that throws, is late or returns nonsense is answered by the failure policy', async () => {
  const { client, warnings, ...t } = await startWithWarnings()
  const faults = {
    throws: () => JSON.parse('{'),
    unavailable: () => Promise.reject(new TransientError('the registry is down')),
    hangs: () => new Promise(() => {}),
    false: () => false,
  }
  const admissionWith = (failurePolicy) =>
    defineAdmission(ConfigMap, {
      selector: { failurePolicy },
      failurePolicy,
      timeout: '2s',
      validate: ({ metadata }) => faults[metadata.name.split('-')[0]](),
    })
  await t.start(['Fail', 'Ignore'].map(admissionWith))
  const create = (name, failurePolicy) =>
    client
      .create(ConfigMap, {
        metadata: { name: `${name}-${failurePolicy.toLowerCase()}`, labels: { failurePolicy } },
      })
      .then(
        () => 'allowed',
        ({ code, message }) => `${code} ${message}`,
      )
  const tryAll = (failurePolicy) =>
    Promise.all(Object.keys(faults).map((name) => create(name, failurePolicy)))
  const [strict, lenient] = await Promise.all([tryAll('Fail'), tryAll('Ignore')])
  expect(strict).toEqual([
    expect.stringMatching(/^500 .*validate of configmap failed: .*JSON/),
    expect.stringMatching(/^503 .*the registry is down/),
    // On a busy machine the server's own deadline may come first.
    expect.stringMatching(/^503 .*no result within|deadline exceeded|Client.Timeout/),
    expect.stringMatching(/^500 .*must return a message to deny/),
  ])
  expect(lenient).toEqual(['allowed', 'allowed', 'allowed', 'allowed'])
  expect(warnings()).toContain('validate of configmap-2 failed: the registry is down')
})

test('an object that breaks a newer rule can lose finalizers and owners, and change in no other way', async () => {
  const { client, ...t } = await startScene()
  const spec = z
    .object({ replicas: z.int(), zone: z.string().optional() })
    .refine(({ replicas }) => replicas % 2 === 1, 'an even number cannot elect a leader')
    .meta({ rules: [{ rule: 'has(self.zone) == has(oldSelf.zone)', message: 'no zone can be added' }] })
  const { Cache } = caches({ spec, versions: undefined })
  await installCrds(t, [Cache])
  const owners = []
  for (const name of ['a', 'b']) {
    const { uid } = (await client.create(ConfigMap, named(name))).metadata
    owners.push({ apiVersion: 'v1', kind: 'ConfigMap', name, uid, blockOwnerDeletion: true })
  }
  const finalizers = ['example.com/one', 'example.com/two']
  const objects = {
    even: { replicas: 2, zone: 'z' },
    many: { replicas: 99, zone: 'z' },
    bare: { replicas: 1 },
  }
  for (const [name, spec] of Object.entries(objects))
    await client.create(Cache, { metadata: { name, finalizers, ownerReferences: owners }, spec })
  await t.start(
    defineAdmission(Cache, {
      mutate: ({ spec }) => (spec.zone ??= 'a'),
      validate: ({ spec }) => (spec.replicas > 9 ? 'too many' : undefined),
    }),
  )
  for (const [name, refusal] of [
    ['even', 'cannot elect'],
    ['many', 'too many'],
    ['bare', 'no zone can'],
  ]) {
    const edit = (metadata) => client.patch(Cache, name, { metadata })
    for (const metadata of [
      { labels: { team: 'b' } },
      { annotations: { note: 'b' }, finalizers: null },
      { finalizers: [finalizers[0], 'example.com/three'] },
      { ownerReferences: [{ ...owners[0], controller: true }] },
    ])
      await expect(edit(metadata)).rejects.toThrow(refusal)
    await edit({
      ownerReferences: [{ ...owners[1], blockOwnerDeletion: false }],
      finalizers: [finalizers[1]],
    })
    await edit({ ownerReferences: null })
    await client.delete(Cache, name)
    await edit({ finalizers: null })
    await t.untilGone(Cache, name)
  }
})

test('matchConditions choose the requests', async () => {
  const { client, ...t } = await startScene()
  const matchConditions = [{ name: 'drafts', expression: 'object.metadata.name.startsWith("draft")' }]
  await t.start(defineAdmission(ConfigMap, { matchConditions, validate: () => 'no drafts' }))
  await expect(client.create(ConfigMap, named('draft-1'))).rejects.toThrow('no drafts')
  await client.create(ConfigMap, named('final'))
})

test('with any webhook on, refinements refuse an object through every version', async () => {
  const { client, ...t } = await startScene()
  const { Cache, Alpha } = caches({
    spec: z.object({ replicas: z.int().refine((n) => n !== 13, 'is unlucky') }),
  })
  await t.start(defineController(Cache, { reconcile() {} }))
  await expect(client.create(Cache, named('c', { spec: { replicas: 13 } }))).rejects.toThrow(
    'spec.replicas: is unlucky',
  )
  await expect(client.create(Alpha, named('c', { spec: { size: 13 } }))).rejects.toThrow(
    'spec.replicas: is unlucky',
  )
})

test('a mutator that trips over a malformed object gives the message of the schema', async () => {
  const { client, ...t } = await startScene()
  const { Cache } = caches({ versions: undefined })
  await t.start(defineAdmission(Cache, { mutate: ({ spec }) => (spec.zone ??= 'a') }))
  await expect(client.create(Cache, named('c'))).rejects.toThrow('spec.replicas: Invalid input')
})
