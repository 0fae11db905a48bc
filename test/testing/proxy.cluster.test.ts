import { faults, startFaultProxy } from 'evenkeel/testing'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { get as httpsGet } from 'node:https'
import { afterEach, beforeEach, describe, expect, inject, test } from 'vitest'
import { credentialsOf } from '../../src/testing/check/program/launcher.js'
import { run, wire } from './support.js'

const direct = wire(inject('kubeconfig'))
let proxy, proxied, namespace, secrets

beforeEach(async () => {
  proxy = await startFaultProxy({ kubeconfig: inject('kubeconfig') })
  proxied = wire(proxy.kubeconfig)
  namespace = `proxy-${randomUUID()}`
  secrets = `/api/v1/namespaces/${namespace}/secrets`
  await direct.send('POST', '/api/v1/namespaces', { metadata: { name: namespace } })
})
afterEach(() => proxy.stop())

const create = (client, name) => client.send('POST', secrets, { metadata: { name } })
const exists = async (name) => (await direct.send('GET', `${secrets}/${name}`)).code === 200

describe('requests', () => {
  test('are passed on, parsed and counted', async () => {
    const object = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' } }
    await proxied.send('POST', secrets, object)
    await proxied.send('GET', `${secrets}/missing`)
    await proxied.send('GET', secrets)
    await proxied.send('PUT', `${secrets}/a`, object)
    await proxied.send('PATCH', `${secrets}/a`, {}, 'application/merge-patch+json')
    await proxied.send('PATCH', `${secrets}/a?fieldManager=me`, object, 'application/apply-patch+yaml')
    await proxied.watch(secrets)
    await proxied.send('DELETE', `${secrets}/a`)
    await proxied.send('GET', `/apis/apps/v1/namespaces/${namespace}/deployments/d/status`)
    await proxied.send('GET', `/api/v1/namespaces/${namespace}/status`)

    expect(
      proxy.requests({ resource: 'secrets', namespace }).map(({ verb, name, code }) => [verb, name, code]),
    ).toEqual([
      ['create', 'a', 201],
      ['get', 'missing', 404],
      ['list', '', 200],
      ['update', 'a', 200],
      ['patch', 'a', 200],
      ['apply', 'a', 200],
      ['watch', '', 200],
      ['delete', 'a', 200],
    ])
    expect(proxy.requests({ subresource: 'status' })).toMatchObject([
      { group: 'apps', version: 'v1', resource: 'deployments', namespace, name: 'd' },
      { group: '', resource: 'namespaces', namespace: '', name: namespace },
    ])
    expect(proxy.requests({ verb: 'apply' })).toMatchObject([{ body: object, query: { fieldManager: 'me' } }])
    expect(proxy.count({ verb: 'write' })).toBe(5)
    expect(proxy.count((request) => request.code === 404)).toBe(2)
    expect(() => proxy.count({ kind: 'Secret' })).toThrow('no field "kind"')
    proxy.clearRequests()
    expect(proxy.count()).toBe(0)
  })

  test('can come from kubectl, which sends protobuf from 1.32 on', async () => {
    await run(inject('kubectl'), [
      '--kubeconfig',
      proxy.kubeconfig,
      '-n',
      namespace,
      'create',
      'secret',
      'generic',
      'a',
    ])
    expect(await exists('a')).toBe(true)
    const { stdout } = await run(inject('kubectl'), ['version', '--client', '--output=json'])
    const sendsProtobuf = parseInt(JSON.parse(stdout).clientVersion.minor) >= 32
    expect(proxy.requests({ verb: 'create', resource: 'secrets' })).toMatchObject([
      { name: 'a', body: sendsProtobuf ? expect.any(Buffer) : { kind: 'Secret' } },
    ])
  })

  test("may write the token's scheme in lower case, as Python's does", async () => {
    const { ca, token } = credentialsOf(proxy)
    const options = { ca, headers: { authorization: `bearer ${token}` } }
    const [response] = await once(httpsGet(`${proxy.server}/version`, options), 'response')
    expect(response.resume().statusCode).toBe(200)
  })

  test('need the token, which goes with the proxy', async () => {
    writeFileSync(
      proxy.kubeconfig,
      readFileSync(proxy.kubeconfig, 'utf8').replace(/token: \w+/, 'token: wrong'),
    )
    expect((await create(wire(proxy.kubeconfig), 'a')).code).toBe(401)
    await proxy.stop()
    expect(existsSync(proxy.kubeconfig)).toBe(false)
  })
})

describe('an injected error equals the real one', () => {
  test('for a conflict', async () => {
    await create(direct, 'a')
    const stale = ['PUT', `${secrets}/a`, { metadata: { name: 'a', resourceVersion: '1' } }]
    proxy.inject({}, faults.conflict())
    expect((await proxied.send(...stale)).body).toEqual((await direct.send(...stale)).body)
    expect(proxy.requests()).toMatchObject([{ code: 409, serverCode: undefined }])
  })

  test('for a full quota', async () => {
    const quotas = `/api/v1/namespaces/${namespace}/resourcequotas`
    await create(direct, 'a')
    await direct.send('POST', quotas, { metadata: { name: 'tight' }, spec: { hard: { 'count/secrets': 1 } } })
    await expect
      .poll(async () => (await direct.send('GET', `${quotas}/tight`)).body.status.used)
      .toEqual({ 'count/secrets': '1' })
    proxy.inject({}, faults.exceededQuota({ quota: 'tight' }))
    expect((await create(proxied, 'b')).body).toEqual((await create(direct, 'b')).body)
  })

  test.each([
    ['POST', ''],
    ['GET', '/a'],
    ['GET', ''],
  ])('for a forbidden %s', async (method, name) => {
    const path = `/apis/apps/v1/namespaces/${namespace}/deployments${name}`
    const body = method === 'POST' ? { metadata: { name: 'a' } } : undefined
    const real = await wire(inject('kubeconfig'), { 'impersonate-user': 'test' }).send(method, path, body)
    proxy.inject({}, faults.forbidden())
    expect((await proxied.send(method, path, body)).body).toEqual(real.body)
  })
})

describe('rules', () => {
  test('respond in place of the server', async () => {
    const busy = { code: 500, reason: 'ServerTimeout', details: { retryAfterSeconds: 2 } }
    for (const fault of [
      faults.tooManyRequests({ retryAfter: '3s' }),
      faults.unavailable(),
      faults.timeout(),
      faults.status(busy),
    ])
      proxy.inject({ verb: 'create' }, fault, { times: 1 })
    expect(await create(proxied, 'a')).toMatchObject({ code: 429, headers: { 'retry-after': '3' } })
    expect(await create(proxied, 'a')).toMatchObject({ code: 503, body: { reason: 'ServiceUnavailable' } })
    expect(await create(proxied, 'a')).toMatchObject({ code: 504, body: { reason: 'Timeout' } })
    expect(await create(proxied, 'a')).toMatchObject({ headers: { 'retry-after': '2' }, body: busy })
    expect((await create(proxied, 'a')).code).toBe(201)
  })

  test('lose a request, or the reply to a write that landed', async () => {
    proxy.inject({ name: 'a' }, faults.lostRequest())
    proxy.inject({ name: 'b' }, faults.lostReply())
    proxy.inject({ name: 'c' }, faults.timeout({ landed: true }))
    await expect(create(proxied, 'a')).rejects.toMatchObject({ code: 'ECONNRESET' })
    await expect(create(proxied, 'b')).rejects.toMatchObject({ code: 'ECONNRESET' })
    await create(proxied, 'c')
    expect(await Promise.all(['a', 'b', 'c'].map(exists))).toEqual([false, true, true])
    expect(proxy.requests().map(({ code, serverCode }) => [code, serverCode])).toEqual([
      [0, undefined],
      [0, 201],
      [504, 201],
    ])
  })

  test('let a rival in before or after a write', async () => {
    proxy.inject(
      { name: 'a' },
      faults.before(() => create(direct, 'a')),
    )
    proxy.inject(
      { name: 'b' },
      faults.after(() => direct.send('DELETE', `${secrets}/b`)),
    )
    expect((await create(proxied, 'a')).body.reason).toBe('AlreadyExists')
    expect((await create(proxied, 'b')).code).toBe(201)
    expect(await exists('b')).toBe(false)
  })

  test('hold a request', async () => {
    const hold = proxy.hold({ name: 'a' })
    const reply = create(proxied, 'a')
    expect(await hold.reached).toMatchObject({ verb: 'create', code: undefined })
    await create(proxied, 'b')
    expect(await exists('a')).toBe(false)
    hold.remove()
    expect((await reply).code).toBe(201)
  })

  test('skip, count and end', async () => {
    const rule = proxy.inject({}, faults.unavailable(), { skip: 1 })
    for (const name of 'abc') await create(proxied, name)
    rule.remove()
    await create(proxied, 'd')
    expect(proxy.requests().map(({ code }) => code)).toEqual([201, 503, 503, 201])
    expect(rule.hits).toBe(2)
  })

  test('strike the same share for the same seed', async () => {
    async function codes(seed) {
      proxy.clearFaults()
      proxy.clearRequests()
      proxy.inject({}, [faults.conflict(), faults.unavailable()], { share: 0.3, seed })
      proxy.inject({}, () => ({ code: 200 }))
      for (let sent = 0; sent < 60; sent++) await proxied.send('GET', secrets)
      return proxy.requests().map(({ code }) => code)
    }
    const first = await codes(7)
    expect(new Set(first)).toEqual(new Set([200, 409, 503]))
    expect(Math.abs(first.filter((code) => code !== 200).length - 18)).toBeLessThan(8)
    expect(await codes(7)).toEqual(first)
    expect(await codes(8)).not.toEqual(first)
    expect(() => proxy.inject({}, faults.conflict(), { share: 30 })).toThrow('from 0 to 1')
  })

  test('that throw fail the test when the proxy stops', async () => {
    proxy.inject(
      {},
      faults.before(() => Promise.reject(new Error('the rival broke'))),
    )
    await expect(create(proxied, 'a')).rejects.toMatchObject({ code: 'ECONNRESET' })
    await expect(proxy.stop()).rejects.toThrow('the rival broke')
  })
})

describe('watches', () => {
  // A second watch through the proxy shows when an event has had time to arrive.
  async function watchWithWitness() {
    const [watch, witness] = [await proxied.watch(secrets), await proxied.watch('/api/v1/secrets')]
    async function change(name) {
      await create(direct, name)
      await expect
        .poll(() =>
          witness.events.map(({ object: { metadata } }) => `${metadata.namespace}/${metadata.name}`),
        )
        .toContain(`${namespace}/${name}`)
    }
    return { watch, change }
  }

  test.each([
    ['held', () => proxy.holdWatches({ namespace })],
    ['delayed', () => proxy.delayWatches('1h', { namespace })],
  ])('that are %s lose nothing', async (_, lagBehind) => {
    const lag = lagBehind()
    const { watch, change } = await watchWithWitness()
    await change('a')
    await change('b')
    expect(watch.events).toEqual([])
    lag.remove()
    await expect.poll(watch.names).toEqual(['a', 'b'])
  })

  test('that are delayed deliver in the end', async () => {
    proxy.delayWatches(50)
    const watch = await proxied.watch(secrets)
    await create(direct, 'a')
    await expect.poll(watch.names).toEqual(['a'])
  })

  test('can be cut', async () => {
    const { watch, change } = await watchWithWitness()
    expect(proxy.cutWatches({ namespace })).toBe(1)
    await expect.poll(() => watch.state).toBe('broken')
    await change('a')
  })

  test('can expire, which loses what was held', async () => {
    const { watch, change } = await watchWithWitness()
    proxy.holdWatches({ namespace })
    await change('a')
    proxy.expireWatches({ namespace })
    await expect.poll(() => watch.state).toBe('ended')
    expect(watch.events).toMatchObject([
      { type: 'ERROR', object: { kind: 'Status', code: 410, reason: 'Expired' } },
    ])
  })

  test('can fall silent, while a new one works', async () => {
    const { watch, change } = await watchWithWitness()
    proxy.silenceWatches({ namespace })
    await change('a')
    await expect.poll((await proxied.watch(secrets)).names).toEqual(['a'])
    expect(watch).toMatchObject({ events: [], state: 'open' })
  })
})

test('the server can be taken away and brought back', async () => {
  const watch = await proxied.watch(secrets)
  await proxy.goOffline()
  await expect(create(proxied, 'a')).rejects.toMatchObject({ code: 'ECONNREFUSED' })
  await expect.poll(() => watch.state).toBe('broken')
  await proxy.goOnline()
  expect((await create(proxied, 'a')).code).toBe(201)
})
