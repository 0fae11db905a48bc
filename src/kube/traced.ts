import { messageOf } from '../base/usage-error.js'
import { ApiError } from '../failure/api-error.js'
import { startSpan, type Span, type SpanStart } from '../observe/tracing.js'
import { statusIn } from './response-error.js'
import type { Response, Send } from './send.js'

/** Gives each request a span, if the user has registered an SDK. A stream gets none, since it may never end. */
export const traced =
  (send: Send, server: URL): Send =>
  (request) => {
    const span = !request.onChunk && startSpan(() => describeRequest(server, request.method, request.path))
    if (!span) return send(request)
    return endWith(span, send({ ...request, headers: { ...request.headers, ...span.headers } }))
  }

/** A request's span, by OpenTelemetry's conventions for HTTP clients. It holds no body and no query. */
export function describeRequest(server: URL, method: string, pathAndQuery: string): SpanStart {
  const [path = ''] = pathAndQuery.split('?')
  const [, resource, subresource = ''] =
    /^\/(?:api|apis\/[^/]+)\/[^/]+\/(?:namespaces\/[^/]+\/(?!status$|finalize$))?([^/]+)(?:\/[^/]+(\/[^/]+)?)?$/.exec(
      path,
    ) ?? []
  return {
    name: resource ? `${method} ${resource}${subresource}` : method,
    kind: 'CLIENT',
    attributes: {
      'http.request.method': method,
      'server.address': server.hostname,
      'server.port': Number(server.port) || (server.protocol === 'https:' ? 443 : 80),
      'url.full': server.origin + path,
    },
  }
}

/** Ends the span when the request ends. A controller expects a 404 and a 409, so those are no errors. */
async function endWith(span: Span, request: Promise<Response>): Promise<Response> {
  try {
    const response = await request
    const { code, body } = response
    if (code < 300 || code === 404 || code === 409) span.end({ 'http.response.status_code': code })
    else endAsFailed(span, new ApiError(statusIn(body, code)))
    return response
  } catch (error) {
    endAsFailed(span, error)
    throw error
  }
}

function endAsFailed(span: Span, error: unknown): void {
  const { code, reason } = error instanceof ApiError ? error : { code: 0, reason: '_OTHER' }
  span.end({ 'http.response.status_code': code || undefined, 'error.type': reason }, messageOf(error))
}
