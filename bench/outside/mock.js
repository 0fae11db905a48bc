// The fake of examples/volume behind HTTP on loopback. controller.ts is its client.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { load } from '../../scripts/load.js'

/** @type {typeof import('../../examples/volume/cloud.js')} */
const { fakeCloud } = await load('examples/volume/cloud.ts')

/** @param {{ lagMs: number, longestReplyMs: number }} options */
export async function startMock({ lagMs, longestReplyMs }) {
  const cloud = fakeCloud({ lagMs })
  /** @type {{ at: number, name: string, args: unknown[], isRefused: boolean }[]} */
  const calls = []
  let refusesUntil = 0
  const server = createServer(async (request, response) => {
    const args = await json(request).catch(() => undefined)
    if (!Array.isArray(args)) return
    const [at, name = ''] = [Date.now(), request.url?.slice(1)]
    const isRefused = at < refusesUntil
    calls.push({ at, name, args, isRefused })
    if (isRefused)
      return response.writeHead(429, { 'retry-after': String(Math.ceil((refusesUntil - at) / 1000)) }).end()
    const result = await Reflect.get(cloud, name)(...args)
    await sleep(Math.random() * longestReplyMs)
    response.end(JSON.stringify({ result }))
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address())
  const throttle = (/** @type {number} */ ms) => void (refusesUntil = Date.now() + ms)
  return { url: `http://127.0.0.1:${port}`, disks: cloud.disks, calls, throttle }
}
