import { createServer } from 'node:http'
import { ConfigMap } from 'evenkeel/kinds'
import { ManualClock } from 'evenkeel/observe'
import { expect, onTestFinished, test } from 'vitest'
import { HttpClient } from '../../../src/kube/client.js'
import { Limiter } from '../../../src/kube/transport/limiter.js'
import { listening } from '../support.js'

const times = <T>(count: number, make: () => T): T[] => Array.from({ length: count }, make)

test('a burst opens few connections, holds up no watch, probe or other namespace, and does not time out in line', async () => {
  const held: (() => void)[] = []
  let [holding, connections] = [true, 0]
  const server = createServer(({ url }, response) => {
    const respond = () => response.end('{"items":[],"metadata":{"resourceVersion":"1"}}')
    if (url!.includes('sendInitialEvents')) response.writeHead(422).end()
    else if (holding && url!.endsWith('/slow')) held.push(respond)
    else respond()
  })
  server.on('connection', () => connections++)
  const clock = new ManualClock()
  const cluster = { server: `http://127.0.0.1:${await listening(server)}` }
  const client = new HttpClient({ cluster, user: {}, namespace: 'default' }, { clock })
  onTestFinished(() => client.close())
  const burst = (namespace: string) => times(64, () => client.get(ConfigMap, { namespace, name: 'slow' }))

  const requests = times(4, () => burst('a')).flat()
  const hurried = client.get(ConfigMap, { namespace: 'a', name: 'hurried' }, { timeout: '1s' })
  await client.get(ConfigMap, { namespace: 'b', name: 'quick' })
  requests.push(...burst('b'), ...burst('c'))
  await expect.poll(() => held).toHaveLength(128)
  await client.readText('/readyz')
  for await (const event of client.watch(ConfigMap, { namespace: 'a' })) if (event.type === 'SYNCED') break
  await clock.advance('30s')
  expect(held).toHaveLength(128)

  holding = false
  for (const respond of held) respond()
  await Promise.all([...requests, hurried])
  // The probe and the watch had their own.
  expect(connections).toBeLessThan(128 + 5)
})

test('namespaces take turns, and a request that is aborted in line is never sent', async () => {
  const limiter = new Limiter(new ManualClock())
  const [sent, ends] = [new Array<string>(), new Array<() => void>()]
  const send = (namespace: string, signal?: AbortSignal) =>
    limiter.run(namespace, signal, () => (sent.push(namespace), new Promise<void>((end) => ends.push(end))))
  for (const namespace of ['x', 'y']) void times(64, () => send(namespace))
  sent.length = 0
  const stop = new AbortController()
  const aborted = send('aborted', stop.signal)
  for (const namespace of ['a', 'a', 'a', 'b', 'b', 'c']) void send(namespace)
  stop.abort(new Error('stopped'))
  await expect(aborted).rejects.toThrow('stopped')

  for (const end of ends.splice(0, 5)) end()
  await expect.poll(() => sent).toEqual(['a', 'b', 'c', 'a', 'b'])
})
