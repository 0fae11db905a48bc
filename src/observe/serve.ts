import { once } from 'node:events'
import type { Server } from 'node:net'
import type { Registry } from 'prom-client'
import { messageOf, UsageError } from '../base/usage-error.js'

// An import would read every export, and so load Node.js's own fetch: a sixth of a controller's start-up time.
const { createServer } = process.getBuiltinModule('node:http')

/** A listening HTTP server. */
export interface Endpoint {
  readonly port: number
  close(): Promise<void>
}

/** Each check returns nothing when all is well, and otherwise says what is wrong. */
export interface Probes {
  healthz?: () => string | undefined
  readyz?: () => string | undefined
}

interface Reply {
  code: number
  body: string
  type?: string
}

/** Serves `/metrics` at an address such as `':8080'` or `'127.0.0.1:8080'`. The address `'0'` serves nothing. */
export function serveMetrics(address: string, registry: Registry): Promise<Endpoint | undefined> {
  const scrape = async (): Promise<Reply> => ({
    code: 200,
    body: await registry.metrics(),
    type: registry.contentType,
  })
  return serve('metrics', address, new Map([['/metrics', scrape]]))
}

/** Serves `/healthz` and `/readyz`. Addresses are as for {@link serveMetrics}. */
export function serveProbes(address: string, probes: Probes): Promise<Endpoint | undefined> {
  const respond = (check: Probes['healthz']) => (): Reply => {
    const problem = check?.()
    return problem === undefined ? { code: 200, body: 'ok' } : { code: 503, body: problem }
  }
  const routes = new Map([
    ['/healthz', respond(probes.healthz)],
    ['/readyz', respond(probes.readyz)],
  ])
  return serve('health probe', address, routes)
}

async function serve(
  what: string,
  address: string,
  routes: Map<string, () => Reply | Promise<Reply>>,
): Promise<Endpoint | undefined> {
  if (address === '0') return undefined
  const reply = async (url = ''): Promise<Reply> => {
    try {
      return (await routes.get(url.replace(/\?.*/, ''))?.()) ?? { code: 404, body: 'not found' }
    } catch (error) {
      return { code: 500, body: messageOf(error) }
    }
  }
  const server = createServer((request, response) => {
    void reply(request.url).then(({ code, body, type = 'text/plain; charset=utf-8' }) =>
      response.writeHead(code, { 'content-type': type }).end(body),
    )
  })
  return {
    port: await listen(server, what, address),
    async close() {
      server.close().closeAllConnections()
      await once(server, 'close')
    },
  }
}

/** `what` names the address in errors. */
export function parseAddress(what: string, address: string): { host?: string; port: number } {
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(address) ?? []
  if (port === undefined || Number(port) > 65535) {
    throw new UsageError(
      `The ${what} address "${address}" is not valid. Use :PORT or HOST:PORT, or 0 for none.`,
    )
  }
  return { host: host || undefined, port: Number(port) }
}

/** Resolves to the port. */
export async function listen(server: Server, what: string, address: string): Promise<number> {
  const { host, port } = parseAddress(what, address)
  try {
    await once(server.listen(port, host), 'listening')
  } catch (cause) {
    throw new UsageError(
      `Cannot listen on the ${what} address ${address} (${messageOf(cause)}). Choose another, or 0 for none.`,
      { cause },
    )
  }
  const bound = server.address()
  return typeof bound === 'object' && bound ? bound.port : port
}
