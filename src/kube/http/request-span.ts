import { messageOf } from '../../base/usage-error.js'
import { ApiError } from '../../failure/api-error.js'
import type { Span, SpanStart } from '../../observe/tracing.js'
import type { Response } from './exchange.js'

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
export async function endWith(span: Span, request: Promise<Response>): Promise<Response> {
  try {
    const response = await request
    span.end({ 'http.response.status_code': response.code })
    return response
  } catch (error) {
    const { code, reason } = error instanceof ApiError ? error : { code: 0, reason: '_OTHER' }
    const status = { 'http.response.status_code': code || undefined }
    if (code === 404 || code === 409) span.end(status)
    else span.end({ ...status, 'error.type': reason }, messageOf(error))
    throw error
  }
}
