import type { IncomingMessage, ServerResponse } from 'node:http'
import { finished, pipeline, Readable } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import type { Reply } from './faults.js'
import { parseRequest, type ProxiedRequest } from './request.js'
import type { Rules } from './rules.js'
import type { Upstream } from './upstream.js'
import type { Watches } from './watches.js'

interface Parts {
  upstream: Upstream
  rules: Rules
  watches: Watches
  requests: ProxiedRequest[]
}

// These describe one hop. Compression is left out too, so that faults can read bodies.
const unforwarded =
  /^(host|connection|keep-alive|upgrade|expect|transfer-encoding|content-length|authorization|accept-encoding)$/

const endToEnd = (headers: NonNullable<Reply['headers']>) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !unforwarded.test(name)))

/** Takes one request from the client, through the rules, to the real server and back. */
export async function exchange(
  incoming: IncomingMessage,
  response: ServerResponse,
  parts: Parts,
): Promise<void> {
  const { method = 'GET', url = '/', headers } = incoming
  const content = await buffer(incoming).catch(() => undefined)
  if (!content) return
  const request = parseRequest(method, url, headers['content-type'] ?? '', content)
  parts.requests.push(request)
  response.on('close', () => (request.code ??= 0))

  // A request goes on even if its client has left, as one that is already on its way would.
  const send = async (): Promise<Reply> => {
    try {
      const answer = await parts.upstream.send(method, url, endToEnd(headers), content)
      const code = (request.serverCode = answer.statusCode ?? 0)
      const streams = code === 200 && (request.verb === 'watch' || request.subresource === 'log')
      if (streams) finished(response, () => answer.destroy())
      return {
        code,
        headers: answer.headers,
        body: streams ? answer.on('error', () => {}) : await buffer(answer),
      }
    } catch {
      return { code: 0 }
    }
  }

  const { code, headers: replyHeaders = {}, body } = await parts.rules.apply(request, send)
  if (code === 0 || response.destroyed) {
    request.code = 0
    return void response.destroy()
  }
  response.statusCode = request.code = code
  for (const [name, value] of Object.entries(endToEnd(replyHeaders)))
    if (value) response.setHeader(name, value)
  if (!(body instanceof Readable)) return void response.end(body)
  if (body.destroyed) return void response.destroy()
  response.flushHeaders()
  if (request.verb === 'watch') parts.watches.relay(request, body, response)
  else pipeline(body, response, () => {})
}
