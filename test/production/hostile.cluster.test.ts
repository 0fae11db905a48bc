import { execFile, spawn } from 'node:child_process'
import { promisify } from 'node:util'
import fc from 'fast-check'
import { expect, inject, onTestFinished, test } from 'vitest'
import { CustomResourceDefinition, Namespace } from 'evenkeel/kinds'
import { installCrds } from 'evenkeel/testing'
import { inRepo, noServing } from '../cli/support.js'
import { startScene } from '../support/scene.js'
import { Part, Site } from './support/hostile-operator.js'

// As JSON text, since the test's own stack could not hold some of these as values.
const nested = fc
  .record({
    depth: fc.constantFrom(150, 230, 3000, 9000),
    level: fc.constantFrom(['[', ']'], ['{"a":', '}'], ['{"__proto__":', '}']),
    core: fc.constantFrom('1', '9223372036854775807'),
  })
  .map(({ depth, level: [open, close], core }) => `{"a":${open.repeat(depth)}${core}${close.repeat(depth)}}`)
const many = (count: number, item: (index: number) => string) =>
  Array.from({ length: count }, (_, at) => item(at))
const long = fc.oneof(
  fc.integer({ min: 100_000, max: 200_000 }).map((count) => `{"a":[${many(count, () => '0')}]}`),
  fc.nat().map((salt) => `{${many(8000, (at) => `"${salt}-${at}":[]`)}}`),
  fc.constantFrom('€', '\\"', '1234567890123456 ').map((text) => `{"a":"${text.repeat(40_000)}"}`),
)
const malformed = fc
  .dictionary(
    fc.constantFrom('conditions', 'createdOnce', 'retryCount', 'nextRetryTime'),
    fc.oneof(
      fc.jsonValue({ maxDepth: 2 }),
      fc.constant([null, { type: 'Ready', status: 'True', reason: 'Capacity' }]),
    ),
    { minKeys: 2 },
  )
  .map((status) => ({ observedGeneration: 1, retryCount: 0, ...status }))

const sample = (arbitrary, numRuns: number) => fc.sample(arbitrary, { seed: 1, numRuns })

test('a healthy object is served beside objects that are deep, long or malformed, within caps on memory and time', async () => {
  const { client, namespace, kubeconfig, until, untilGone } = await startScene()
  await installCrds({ kubeconfig }, [Site, Part])
  // As an older CRD might, this one admits any status.
  const anything = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true }
  await client.patch(CustomResourceDefinition, `${Site.plural}.${Site.group}`, [
    { op: 'replace', path: '/spec/versions/0/schema/openAPIV3Schema/properties/status', value: anything },
  ])
  const tenant = `${namespace}-tenant`
  await client.create(Namespace, { metadata: { name: tenant } })
  const inTenant = (name: string) => ({ namespace: tenant, name })

  async function store({ apiVersion, kind, plural }, name: string, fields: string) {
    const path = `/apis/${apiVersion}/namespaces/${tenant}/${plural}`.replace('/apis/v1', '/api/v1')
    const created = promisify(execFile)(
      inject('kubectl'),
      [`--kubeconfig=${kubeconfig}`, 'create', `--raw=${path}`, '--filename=-'],
      { maxBuffer: 2 ** 25 },
    )
    created.child.stdin.end(
      `{"apiVersion":"${apiVersion}","kind":"${kind}","metadata":{"name":"${name}"},${fields}}`,
    )
    await created
  }

  let log = ''
  function start() {
    const args = [
      ...['--max-old-space-size=200', inRepo('dist/cli/main.js'), 'run', ...noServing],
      ...[`--kubeconfig=${kubeconfig}`, `--watch-namespace=${namespace}`, `--watch-namespace=${tenant}`],
      inRepo('test/production/support/hostile-operator.js'),
    ]
    // A cap on CPU time does not depend on how busy the machine is.
    const manager = spawn('sh', ['-c', 'ulimit -t 20 && exec "$@"', 'sh', process.execPath, ...args])
    manager.stderr.on('data', (chunk) => (log += chunk))
    onTestFinished(() => void manager.kill('SIGKILL'))
    return manager
  }
  let served = 0
  async function expectServed() {
    const name = `healthy-${++served}`
    await client.create(Site, { metadata: { name }, spec: {} })
    await until(Site, name, 'Ready').catch((cause) => Promise.reject(new Error(log.slice(-3000), { cause })))
  }

  const first = start()
  for (const [at, values] of [...sample(nested, 8), ...sample(long, 4)].entries()) {
    await store(at % 4 === 3 ? Part : Site, `odd-${at}`, `"spec":{"values":${values}}`)
    await expectServed()
  }
  for (const [at, status] of sample(malformed, 8).entries()) {
    await store(Site, `malformed-${at}`, '"spec":{}')
    await until(Site, inTenant(`malformed-${at}`), 'Ready')
    await client.patch(Site, inTenant(`malformed-${at}`), { status }, { subresource: 'status' })
    await expectServed()
  }
  await store(Site, 'variables', `"spec":{"variables":[${many(9000, (at) => `"V${at}"`)}]}`)
  await until(Site, inTenant('variables'), 'Ready')

  first.kill('SIGKILL')
  const second = start()
  await expectServed()
  await store(Site, 'deep', `"spec":{"values":{"a":${'['.repeat(198)}${']'.repeat(198)}}}`)
  await store(Site, 'within', `"spec":{"values":{"a":${'['.repeat(197)}${']'.repeat(197)}}}`)
  await until(Site, inTenant('within'), 'Ready')
  expect((await until(Site, inTenant('deep'), 'TooDeep')).message).toContain(
    `Site ${tenant}/deep is nested more than 200 levels deep`,
  )
  await client.delete(Site, inTenant('deep'))
  await untilGone(Site, inTenant('deep'))
  expect([second.exitCode, second.signalCode]).toEqual([null, null])
  expect(log).not.toMatch(/call stack|Skipped a change/)
})
