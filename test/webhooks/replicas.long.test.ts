import { X509Certificate } from 'node:crypto'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { createClient, standingOf } from 'evenkeel'
import { ConfigMap, Deployment, Pod, Secret, ValidatingWebhookConfiguration } from 'evenkeel/kinds'
import { applyManifests, installCrds, startCluster } from 'evenkeel/testing'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { Cache as Old } from '../../examples/versions/before.js'
import { Cache } from '../../examples/versions/controller.js'
import { runProgram } from '../../src/testing/programs/run.js'
import { cli, inRepo } from '../cli/support.js'
import { buildImage, whyNoImage } from '../production/support/image.js'
import { lacks } from '../support/requires.js'

const [name, namespace] = ['caches-controller', 'caches-system']
const image = 'localhost/evenkeel:webhooks'
const module = 'examples/versions/controller.ts'
const patiently = { timeout: 180_000, interval: 250 }
const objectsIn = (yaml: string) => parseAllDocuments(yaml).map((document) => document.toJS())

/** The Deployment that `evenkeel init` writes, with the module in a ConfigMap. */
function workload(project = 'caches', source = readFileSync(inRepo(module), 'utf8')) {
  const [name, namespace] = [`${project}-controller`, `${project}-system`]
  const template = readFileSync(inRepo('assets/init/deploy/controller.yaml'), 'utf8')
  const objects = objectsIn(template.replaceAll('project-name', project))
  const pod = objects.find(({ kind }) => kind === Deployment.kind).spec.template.spec
  const [container] = pod.containers
  pod.volumes = [{ name: 'module', configMap: { name } }]
  Object.assign(container, {
    image,
    args: ['run', '/module/controller.ts', ...container.args],
    volumeMounts: [{ name: 'module', mountPath: '/module' }],
  })
  const data = { 'controller.ts': source }
  return [{ apiVersion: 'v1', kind: ConfigMap.kind, metadata: { name, namespace }, data }, ...objects]
}

// The tests are the steps of one story.
describe.skipIf(lacks(whyNoImage()))('two replicas behind their Service, with generated permissions', () => {
  let starting, cluster, client

  beforeAll(async () => {
    // The test node routes no Service addresses, so the API server must call the pods themselves.
    starting = startCluster({ node: true, apiServerFlags: ['--enable-aggregator-routing'] })
    await buildImage(
      inRepo(''),
      image,
      starting.then(({ node }) => node),
    )
    cluster = await starting
    client = createClient({ kubeconfig: cluster.kubeconfig })
  }, 900_000)
  afterAll(async () => (await starting).stop())

  const kubectl = (words: string) =>
    runProgram(cluster.programs.kubectl, [
      `--kubeconfig=${cluster.kubeconfig}`,
      `--namespace=${namespace}`,
      ...words.split(' '),
    ])
  const rolledOut = () => kubectl(`rollout status deployment/${name} --timeout=180s`)

  /** A write through the old version needs a mutation, a validation and conversions. */
  const relabel = (cache, count) =>
    client.patch(Old, cache, { metadata: { labels: { count: String(count) } } })

  /** Writes for as long as `act` takes. */
  async function failuresDuring(act: () => Promise<unknown>, send = relabel) {
    const failures = []
    let [writes, isOver] = [0, false]
    onTestFinished(() => void (isOver = true))
    const write = async (cache: string) => {
      for (let count = 0; !isOver && count < 10_000; count++, writes++) {
        await send(cache, count).catch((error) => failures.push(error.message))
        await delay(30)
      }
    }
    const writers = ['c0', 'c1', 'c2'].map(write)
    await act()
    const atEnd = writes
    await expect.poll(() => writes, patiently).toBeGreaterThan(atEnd + 30)
    isOver = true
    await Promise.all(writers)
    return failures
  }

  test('a cold start lists objects that only the starting pods can convert', async () => {
    await installCrds(cluster, [Old])
    for (let size = 0; size < 20; size++)
      await client.create(Old, { metadata: { name: `c${size}` }, spec: { size } })
    const { stdout } = await cli(['manifests', module, `--name=${name}`, `--namespace=${namespace}`])
    await applyManifests(cluster, [...objectsIn(stdout), ...workload()])

    await expect
      .poll(() => client.patch(Old, 'c0', { spec: { size: 1 } }).then(() => 'served', String), patiently)
      .toBe('served')
    const states = async () => (await client.list(Cache)).map((cache) => standingOf(cache)?.state)
    const failures = await failuresDuring(async () => {
      await rolledOut()
      await expect.poll(states, patiently).toEqual(Array(20).fill('Ready'))
    })
    expect(failures).toEqual([])
    await expect(client.patch(Old, 'c9', { spec: { size: 1 } })).rejects.toThrow('a cache cannot shrink')
  })

  test('a forced rotation of the CA fails no request', async () => {
    const secret = { namespace, name: `${name}-webhook-tls` }
    const issuer = async () => {
      const certificate = (await client.get(Secret, secret))?.data?.['tls.crt']
      return certificate && new X509Certificate(atob(certificate)).issuer
    }
    const before = await issuer()
    const failures = await failuresDuring(async () => {
      await client.delete(Secret, secret)
      await expect.poll(async () => ![undefined, before].includes(await issuer()), patiently).toBe(true)
    })
    expect(failures).toEqual([])
  })

  test('a rolling restart fails no request', async () => {
    const pods = async () => (await client.list(Pod, { namespace })).map(({ metadata }) => metadata.name)
    const before = await pods()
    const failures = await failuresDuring(async () => {
      await kubectl(`rollout restart deployment/${name}`)
      await rolledOut()
      await expect
        .poll(async () => (await pods()).filter((pod) => before.includes(pod)), patiently)
        .toEqual([])
    })
    expect(failures).toEqual([])
    expect(await kubectl(`logs deployment/${name} --all-pods`)).not.toMatch(
      /forbid|"level":"error"|PRIVATE KEY/i,
    )
  })

  test('a program gains its first admission and loses it again, with no flag and no failed request', async () => {
    const [name, namespace] = ['shop-controller', 'shop-system']
    const folder = mkdtempSync(join(tmpdir(), 'evenkeel-releases-'))
    onTestFinished(() => rmSync(folder, { recursive: true }))
    async function release(admissions: string) {
      const source = `import { defineAdmission, defineController } from 'evenkeel'
        import { ConfigMap, LimitRange } from 'evenkeel/kinds'
        export default [defineController(LimitRange, { reconcile() {} }), ${admissions}]`
      const file = join(folder, 'controller.ts')
      writeFileSync(file, source)
      const { stdout } = await cli(['manifests', file, `--name=${name}`, `--namespace=${namespace}`])
      const objects = workload('shop', source)
      objects.find(({ kind }) => kind === Deployment.kind).spec.template.metadata.annotations = { admissions }
      await applyManifests(cluster, [...objectsIn(stdout), ...objects])
      await kubectl(`rollout status deployment/${name} --timeout=180s --namespace=${namespace}`)
    }
    const write = (generateName) => client.create(ConfigMap, { metadata: { generateName } }, { dryRun: true })
    const policy = async () =>
      (await client.get(ValidatingWebhookConfiguration, `${name}.${namespace}`))?.webhooks?.[0].failurePolicy

    await release('')
    const failures = await failuresDuring(async () => {
      await release(
        `defineAdmission(ConfigMap, { validate: ({ metadata }) => (metadata.generateName === 'bad' ? 'no' : undefined) })`,
      )
      await expect.poll(policy, patiently).toBe('Fail')
      await expect(write('bad')).rejects.toThrow('denied the request: no')
      await release('')
      await expect.poll(policy, patiently).toBeUndefined()
    }, write)
    expect(failures).toEqual([])
  })
})
