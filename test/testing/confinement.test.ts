import dgram from 'node:dgram'
import { once } from 'node:events'
import http from 'node:http'
import http2 from 'node:http2'
import https from 'node:https'
import net from 'node:net'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Confinement, unconfined } from '../../src/testing/confinement/confinement.js'
import { isLoopback, isServer, type Target } from '../../src/testing/confinement/targets.js'
import { allowSimulations } from '../../src/testing/simulation/simulation.js'

const host = '127.0.0.1'

function confine(allows: (target: Target) => boolean = () => false, onRefusal?: () => void) {
  const confinement = new Confinement({ allows, advice: 'Use a fake.', onRefusal })
  onTestFinished(() => confinement.end())
  return confinement
}

async function serve() {
  const seen = { connections: 0, requests: 0 }
  const server = http.createServer((_, response) => response.end(String(++seen.requests)))
  await once(server.on('connection', () => seen.connections++).listen(0, host), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  const { port } = server.address() as net.AddressInfo
  return { seen, port, url: `http://${host}:${port}` }
}

const errorOf = async (emitter: NodeJS.EventEmitter) => (await once(emitter, 'error'))[0] as Error
const fetched = async (url: string) => (await fetch(url)).text()
const got = (url: string) =>
  new Promise((resolve, reject) =>
    http.get(url, (response) => response.resume().on('end', resolve)).on('error', reject),
  )

test.for<[string, (port: number) => Promise<unknown>]>([
  ['fetch', (port) => fetch(`http://${host}:${port}`).catch((error: Error) => error.cause)],
  ['http', (port) => errorOf(http.get({ host, port }))],
  ['https', (port) => errorOf(https.get({ host, port }))],
  ['http2', (port) => errorOf(http2.connect(`http://${host}:${port}`))],
  ['net', (port) => errorOf(net.connect(port, host).end('early'))],
  ['a bare socket', (port) => errorOf(new net.Socket().connect(port, host))],
  [
    'UDP',
    (port) => {
      const socket = dgram.createSocket('udp4')
      return new Promise((resolve) => socket.send('a', port, host, resolve)).finally(() => socket.close())
    },
  ],
])('a call through %s is refused, with its caller', async ([, call]) => {
  const { seen, port } = await serve()
  const confinement = confine()
  expect(await confinement.run('Bucket a', () => call(port))).toMatchObject({
    code: 'EACCES',
    message: `A connection to ${host}:${port} was refused, since it is outside the cluster. It came from Bucket a. Use a fake.`,
  })
  expect(confinement.refusals).toEqual([{ caller: 'Bucket a', target: `${host}:${port}` }])
  expect(seen.connections).toBe(0)
})

test('a name is refused before it is looked up, and a path as it is', async () => {
  const confinement = confine()
  const lookup = vi.fn()
  await confinement.run('a', () => errorOf(net.connect({ host: 'storage.invalid', port: 443, lookup })))
  await confinement.run('a', () => errorOf(new net.Socket().connect('/nowhere/a.sock')))
  expect(confinement.refusals.map(({ target }) => target)).toEqual(['storage.invalid:443', '/nowhere/a.sock'])
  expect(lookup).not.toHaveBeenCalled()
})

test('code that catches the error and tries again is reported once, under the innermost name', async () => {
  const { url, port } = await serve()
  const onRefusal = vi.fn()
  const confinement = confine(undefined, onRefusal)
  const stubborn = async () => {
    for (let tries = 0; tries < 3; tries++) await nextTurn().then(() => fetch(url).catch(() => {}))
  }
  await confinement.run('outer', () => confinement.run('inner', stubborn))
  expect(onRefusal.mock.calls).toEqual([[{ caller: 'inner', target: `${host}:${port}` }]])
})

test('other code, our own work and allowed targets are left alone', async () => {
  const [cluster, other] = [await serve(), await serve()]
  const confinement = confine((target) => isServer(target, new URL(cluster.url)))
  const results = await Promise.allSettled([
    confinement.run('a', () => fetched(cluster.url)),
    confinement.run('a', () => fetched(other.url)),
    confinement.run('a', () => unconfined(() => fetched(other.url))),
    confine(isLoopback).run('b', () => fetched(other.url)),
    fetched(other.url),
  ])
  expect(results.map(({ status }) => status === 'fulfilled')).toEqual([true, false, true, true, true])
  expect(other.seen.requests).toBe(3)
})

test.for([
  ['fetch', fetched],
  ['http', got],
] as const)('a connection that %s has kept open for other code is refused too', async ([, call]) => {
  const { seen, url } = await serve()
  await call(url)
  await nextTurn()
  const confinement = confine()
  await expect(confinement.run('a', () => call(url))).rejects.toThrow()
  expect(seen).toEqual({ connections: 1, requests: 1 })
  await call(url)
  expect(confinement.refusals).toHaveLength(1)
})

test('it holds when a simulation that began earlier ends, and leaves Node.js as it was', async () => {
  const { url } = await serve()
  const before = Object.getOwnPropertyDescriptors(net.Socket.prototype)
  const endSimulations = allowSimulations()
  const confinement = confine()
  endSimulations()
  await expect(confinement.run('a', () => errorOf(http.get(url)))).resolves.toMatchObject({ code: 'EACCES' })
  const late = confinement.run('a', () => nextTurn().then(() => fetched(url)))
  confinement.end()
  expect(await late).toBe('1')
  expect(Object.getOwnPropertyDescriptors(net.Socket.prototype)).toEqual(before)
})

test('loopback and the server are told by their text alone', () => {
  const local = ['localhost', '127.8.0.1', '::1', '::ffff:127.0.0.1', '0.0.0.0', '::']
  const others = ['192.0.2.1', '2001:db8::1', 'localhost.invalid', '127.0.0.1.invalid']
  expect([...local, ...others].filter((host) => isLoopback({ host, port: 80 }))).toEqual(local)
  expect(isServer({ host: 'API.invalid', port: 443 }, new URL('https://api.invalid/prefix'))).toBe(true)
  expect(isServer({ host: '::1', port: 6443 }, new URL('https://[::1]:6443'))).toBe(true)
  expect(isServer({ host: '::1', port: 6444 }, new URL('https://[::1]:6443'))).toBe(false)
})
