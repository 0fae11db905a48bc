import { once } from 'node:events'
import { Agent } from 'node:https'
import { connect } from 'node:net'
import { defineAdmission } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { expect, onTestFinished, test } from 'vitest'
import sidecar from '../../examples/sidecar/admission.js'
import { loopbackWebhooks, unregisterWebhooks } from '../../src/testing/webhooks.js'
import { startScene } from '../support/scene.js'
import { admissionReview, call } from './support.js'

async function serve(admission) {
  const t = await startScene()
  const webhooks = await loopbackWebhooks(`${t.namespace}/hooks`)
  onTestFinished(() => unregisterWebhooks(t.client, webhooks))
  return { ...t, url: webhooks.url, manager: await t.start(admission, { webhooks }) }
}

test('the example leaves alone a field that it has never heard of, and an integer beyond 2^53', async () => {
  const { url } = await serve(sidecar)
  const labels = { 'example.com/ship-logs': 'true' }
  const spec = { fromTheFuture: { budget: 'BIG' }, initContainers: [{ name: 'first', alsoNew: 'BIG' }] }
  const review = admissionReview({
    object: { apiVersion: 'v1', kind: 'Pod', metadata: { labels, annotations: {} }, spec },
  })
  const { text } = await call(`${url}/mutate/log-shipper`, review.replaceAll('"BIG"', '9007199254740993'))
  const { response, ...rest } = JSON.parse(text)
  expect(rest).toEqual({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' })
  expect(response).toMatchObject({ uid: 'u1', allowed: true, patchType: 'JSONPatch' })
  expect(JSON.parse(atob(response.patch))).toEqual([
    { op: 'add', path: '/metadata/annotations/example.com~1log-shipper', value: 'injected' },
    { op: 'add', path: '/spec/initContainers/0', value: expect.objectContaining({ name: 'log-shipper' }) },
  ])
})

test('what is no review gets a quick refusal, and the server lives on', async () => {
  const { url } = await serve(sidecar)
  const hook = `${url}/validate/log-shipper`
  const codeOf = async (...args) => (await call(...args)).code
  for (const path of ['/', '/metrics', '/readyz', '/convert/other'])
    expect(await codeOf(url + path, '{}')).toBe(404)
  expect(await codeOf(hook, undefined, { method: 'GET' })).toBe(405)
  const malformed = [{}, { object: 7 }, { object: {} }, { operation: 'CONNECT', object: { metadata: {} } }]
  for (const body of [
    '',
    'not JSON',
    'null',
    '[]',
    '{"kind":"AdmissionReview"}',
    ...malformed.map(admissionReview),
  ])
    expect(await codeOf(hook, body)).toBe(400)
  expect(
    await codeOf(`${url}/convert`, '{"kind":"ConversionReview","request":{"uid":"u","objects":[1]}}'),
  ).toBe(400)
  const agent = new Agent({ keepAlive: true })
  onTestFinished(() => agent.destroy())
  for (const headers of [{}, { 'transfer-encoding': 'chunked' }])
    expect(await call(hook, Buffer.alloc(17 * 2 ** 20), { headers, agent })).toMatchObject({
      code: 413,
      text: expect.stringContaining('16 MiB'),
    })
  expect(await codeOf(hook, admissionReview({ object: { metadata: {} } }))).toBe(200)
})

test('a manager that is stopping goes on answering, and finishes the review under way', async () => {
  let release
  const slow = () => new Promise((resolve) => (release = resolve))
  const validate = ({ metadata }) => (metadata.name === 'slow' ? slow() : undefined)
  const { url, manager } = await serve(defineAdmission(ConfigMap, { validate, timeout: '30s' }))
  const agent = new Agent({ keepAlive: true })
  const review = (name) =>
    call(`${url}/validate/configmap`, admissionReview({ object: { metadata: { name } } }), { agent })
  const underWay = review('slow')
  await expect.poll(() => release).toBeDefined()

  const unused = connect(Number(new URL(url).port), '127.0.0.1').resume()
  const unusedIsClosed = once(unused, 'close')
  await once(unused, 'connect')

  const stopped = manager.stop()
  expect(await review('quick')).toMatchObject({ code: 200, headers: { connection: 'close' } })
  await expect
    .poll(
      () =>
        review('quick').then(
          () => 'open',
          () => 'closed',
        ),
      { interval: 250 },
    )
    .toBe('closed')
  release('denied in the end')
  expect((await underWay).text).toContain('denied in the end')
  await Promise.all([stopped, unusedIsClosed])
})
