import { Agent, request } from 'node:https'
import fc from 'fast-check'
import { defineAdmission } from 'evenkeel'
import { createLogger } from 'evenkeel/observe'
import { Registry } from 'prom-client'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { systemClock as clock } from '../../src/observe/clock.js'
import { admissionRoutes } from '../../src/runtime/webhooks/admission/review.js'
import { admissionWebhooks } from '../../src/runtime/webhooks/admission/webhooks.js'
import { issueCertificate } from '../../src/runtime/webhooks/certificates/issue.js'
import { conversionRoute } from '../../src/runtime/webhooks/conversion/review.js'
import { JsonCutter } from '../../src/runtime/webhooks/json-cutter.js'
import { WebhookServer } from '../../src/runtime/webhooks/server.js'
import { freePort } from '../../src/testing/ports.js'
import { holds } from '../support/property.js'
import { admissionReview, caches, call } from './support.js'

let onConvert = () => {}
const { Cache, Alpha } = caches(
  {},
  {
    down: ({ spec }) => (
      onConvert(),
      { spec: { size: spec.replicas, legacy: spec.zone && JSON.stringify(spec.extra) } }
    ),
  },
)
const log = createLogger({ level: 'silent' })
const agent = new Agent({ keepAlive: true })
let server, url

beforeAll(async () => {
  const admission = defineAdmission(Cache, { mutate: ({ spec }) => (spec.zone = 'a'), validate() {} })
  const routes = admissionRoutes(admissionWebhooks([admission]), { clock, log, namespacesOf: () => [] })
  server = new WebhookServer(
    routes.set('/convert', conversionRoute([Cache], clock, log)),
    new Registry(),
    clock,
  )
  server.useCertificate(issueCertificate(['127.0.0.1'], Date.now()))
  const address = `127.0.0.1:${await freePort()}`
  await server.listen(address)
  url = `https://${address}`
})
afterAll(() => (agent.destroy(), server.close(AbortSignal.abort())))

const post = (path, body) => call(url + path, body, { agent })
const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth)
const cache = (extra: string, more = '') =>
  `{"apiVersion":"${Cache.apiVersion}","kind":"Cache","metadata":{"name":"c"},"spec":{"replicas":1,${more}"extra":{"a":${extra}}}}`
const admit = (object: string) =>
  post('/mutate/cache', admissionReview({ object: '?' }).replace('"?"', object))
const convert = (objects: string[], to = Alpha) =>
  post(
    '/convert',
    `{"kind":"ConversionReview","request":{"uid":"u","desiredAPIVersion":"${to.apiVersion}","objects":[${objects.join()}]}}`,
  )

test('the parts that are cut out of any JSON, in any chunks, fit back in', () => {
  const json = fc
    .jsonValue({ stringUnit: fc.constantFrom(...'[]{}",\\é😀') })
    .map((value) => JSON.stringify(value))
  holds(
    fc.property(json, fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 9 }), (text, depth, size) => {
      const parts = []
      const cutter = new JsonCutter({
        depth,
        mostValues: Infinity,
        standIn: (part) => `"#${parts.push(part) - 1}"`,
      })
      const bytes = Buffer.from(text)
      for (let at = 0; at < bytes.length; at += size) cutter.push(bytes.subarray(at, at + size))
      const remains = cutter.end()
      const depthOf = (value) =>
        value && typeof value === 'object' ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0
      expect(depthOf(JSON.parse(remains))).toBeLessThan(depth)
      expect(remains.replace(/"#(\d+)"/g, (_, index) => String(parts[index]))).toBe(text)
    }),
  )
})

test('an object is admitted up to the limit of nesting, and refused by name beyond it', async () => {
  // The object, its spec and `extra` are three levels.
  expect((await admit(cache(nested(197)))).text).toContain('"allowed":true')
  for (const depth of [198, 100_000])
    expect((await admit(cache(nested(depth)))).text).toMatch(/"allowed":false.*more than 200 levels deep/)
})

test('deep fields that a version lacks fail no read, and no stand-in for them gets out', async () => {
  const { response } = JSON.parse((await convert([cache(nested(300))])).text)
  expect(response.convertedObjects).toMatchObject([
    { metadata: { annotations: { 'evenkeel.dev/lost-fields': '{"v1":"too large"}' } }, spec: { size: 1 } },
  ])
  expect((await convert([cache(nested(300), '"zone":"a",')])).text).toMatch(
    /Cannot convert Cache c .*200 levels/,
  )
})

test('a body that would be costly to parse is refused before that', async () => {
  const many = (count) => `[${'{},'.repeat(count)}{}]`
  expect(await admit(cache(many(2_000_000)))).toMatchObject({
    code: 413,
    text: expect.stringContaining('2,000,000 keys and values'),
  })
  expect((await convert([cache(many(1_000_000))])).text).toContain(
    'an object that is over the limit of 1,000,000',
  )
  expect(await convert([cache(`"${'x'.repeat(2 ** 24)}"`)])).toMatchObject({
    code: 413,
    text: expect.stringContaining('16 MiB'),
  })
  const keys = (count) => cache(`{${'"k":1,'.repeat(count)}"k":1}`)
  expect((await admit(keys(399_900))).code).toBe(200)
  expect(await admit(keys(400_000))).toMatchObject({
    code: 413,
    text: expect.stringContaining('400,000 keys'),
  })
  expect((await convert(Array(500_001).fill('{}'))).code).toBe(413)
  // A search for the end of this string would start again at each quote.
  expect((await post('/mutate/cache', `[12345678901234567,"${'\\"'.repeat(1_000_000)}`)).code).toBe(400)
  expect((await convert([cache('1'), '0', '0'])).code).toBe(400)
  expect((await convert(['{"a":nonsense}'])).code).toBe(400)
})

test('many invalid values beside many remembered ones are converted', async () => {
  const ports = Array.from({ length: 20_000 }, (_, index) => ({ name: `p${index}`, number: 'x' }))
  const annotations = { 'evenkeel.dev/lost-fields': '{"v1":{"original":{"spec":{"zone":"a"}}}}' }
  const object = {
    apiVersion: Alpha.apiVersion,
    kind: 'Cache',
    metadata: { annotations },
    spec: { size: 1, ports },
  }
  expect((await convert([JSON.stringify(object)], Cache)).text).toContain('"zone":"a"')
})

test('other work gets turns during a long list', async () => {
  let [calls, callsAtTurn] = [0, Infinity]
  onConvert = () => calls++ === 0 && setImmediate(() => (callsAtTurn = calls))
  const { text } = await convert(Array(300).fill(cache(`"${'x'.repeat(10_000)}"`)))
  expect(JSON.parse(text).response.convertedObjects).toHaveLength(300)
  expect(callsAtTurn).toBeLessThan(100)
})

test('bodies that never end hold a bounded amount of memory, and give it back', async () => {
  const padding = Buffer.alloc(2 ** 24, ' ')
  const hanging = Array.from({ length: 4 }, () =>
    request(`${url}/mutate/cache`, { method: 'POST', rejectUnauthorized: false }).on('error', () => {}),
  )
  await Promise.all(hanging.map((each) => new Promise((resolve) => each.write(padding, resolve))))
  await expect.poll(() => admit(cache('1'))).toMatchObject({ code: 429, headers: { 'retry-after': '1' } })
  for (const each of hanging) each.destroy()
  await expect.poll(() => admit(cache('1'))).toMatchObject({ code: 200 })
})
