import { expect, test } from 'vitest'
import { ApiClient } from '../../src/kube/client.js'
import { ConfigMap } from '../../src/kube/kinds.js'
import { realWorld } from '../../src/kube/real-world.js'
import type { Request, Response } from '../../src/kube/send.js'
import { Transport, type TransportOptions } from '../../src/kube/transport/transport.js'
import { ManualClock } from '../../src/observe/manual-clock.js'

const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } }
const ok = async (): Promise<Response> => ({ code: 200, body: JSON.stringify(object) })

function clientOver(respond: (request: Request) => Promise<Response> = ok, options?: TransportOptions) {
  const clock = new ManualClock()
  const sent: Request[] = []
  const world = realWorld((request) => (sent.push(request), respond(request)), { connectionClock: clock })
  const server = { url: new URL('memory://here'), namespace: 'n' }
  return { clock, sent, client: new ApiClient(new Transport(world, server, options)) }
}

async function writeInEveryWay(client: ApiClient, options = {}) {
  await client.create(ConfigMap, object, options)
  await client.update(ConfigMap, object, options)
  await client.patch(ConfigMap, 'a', {}, options)
  await client.apply(ConfigMap, object, options)
  await client.delete(ConfigMap, 'a', options)
}

test.each([
  ['the option', (client) => writeInEveryWay(client, { dryRun: true })],
  ['the wrapped client', (client) => writeInEveryWay(client.asDryRun())],
  ['both', (client) => writeInEveryWay(client.asDryRun(), { dryRun: true })],
  [
    'the wrapped client, even when told not to',
    (client) => writeInEveryWay(client.asDryRun(), { dryRun: false }),
  ],
])('a dry run is asked for once, and by a delete in its body: %s', async (_, write) => {
  const { client, sent } = clientOver()
  await write(client)
  expect(sent.map(({ path }) => path.match(/dryRun=All/g)?.length)).toEqual([1, 1, 1, 1, undefined])
  expect(sent[4].body).toMatchObject({ dryRun: ['All'], propagationPolicy: 'Background' })
})

test('the fence stops a write before any Send sees it, and lets a read pass', async () => {
  const beforeWrite = () => expect.unreachable('fenced')
  const { client, sent } = clientOver(ok, { beforeWrite })
  await expect(client.create(ConfigMap, object)).rejects.toThrow('fenced')
  await expect(client.asDryRun().delete(ConfigMap, 'a')).rejects.toThrow('fenced')
  await client.get(ConfigMap, 'a')
  expect(sent.map(({ method }) => method)).toEqual(['GET'])
})

test("a 429 from any Send is tried again after its wait, on the world's clock", async () => {
  const { client, sent, clock } = clientOver(async () =>
    sent.length === 1 ? { code: 429, body: 'busy', retryAfter: '3' } : ok(),
  )
  const read = client.get(ConfigMap, 'a')
  await clock.advance(2999)
  expect(sent).toHaveLength(1)
  await clock.advance(1)
  expect(await read).toEqual(object)
})

test('closing a client ends its requests under way, with or without a signal of their own', async () => {
  const { client, clock } = clientOver(
    ({ signal }) =>
      new Promise((_, reject) => signal!.addEventListener('abort', () => reject(signal!.reason))),
  )
  const requests = Promise.allSettled([
    client.get(ConfigMap, 'a'),
    client.get(ConfigMap, 'a', { signal: new AbortController().signal }),
    client.asDryRun().create(ConfigMap, object),
  ])
  await clock.advance(0)
  await client.close()
  expect((await requests).map(({ reason }) => reason.message)).toEqual(
    Array(3).fill('The client has been closed'),
  )
})
