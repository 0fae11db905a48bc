// One HTTP request to the model.
import type { IncomingMessage, ServerResponse } from 'node:http'
import { unescape } from 'node:querystring'
import { ApiError } from '../../failure/api-error.js'
import type { Request, Response, Send } from '../../kube/send.js'
import { responseTo, type ApiServer } from '../model/api-server.js'
import type { User } from '../model/call.js'
import { authorize, userNamed, type Access } from '../model/rbac.js'
import { routeOf } from '../model/route.js'
import { refusal } from '../model/statuses.js'
import type { Store } from '../model/store.js'
import { bodyOf } from './body.js'

/** A watch whose client falls this far behind is cut, as a real server would cut it. */
const mostUnsentBytes = 256 * 2 ** 20

const extraPrefix = 'impersonate-extra-'

export async function serve(
  model: ApiServer,
  sender: User | undefined,
  incoming: IncomingMessage,
  outgoing: ServerResponse,
): Promise<void> {
  const gone = new AbortController()
  outgoing.on('close', () => outgoing.writableEnded || gone.abort())
  let response: Response
  try {
    if (!sender) throw refusal({ code: 401, message: 'Unauthorized' })
    const user = impersonated(model.store, sender, incoming)
    const request: Request = {
      method: methodOf(incoming),
      path: incoming.url ?? '/',
      ...(await bodyOf(incoming)),
      accept: incoming.headers.accept,
      headers: { 'user-agent': incoming.headers['user-agent'] ?? 'unknown' },
      timeoutMs: Infinity,
      signal: gone.signal,
      onWarning: (text) => outgoing.appendHeader('warning', warningHeader(text)),
    }
    outgoing.setHeader('content-type', 'application/json')
    const send: Send = (each) => model.sendAs(user, each)
    response = await (routeOf(request).verb === 'watch' ? stream(send, request, outgoing) : send(request))
  } catch (error) {
    if (gone.signal.aborted || incoming.errored) return
    if (!(error instanceof ApiError)) throw error
    outgoing.setHeader('content-type', 'application/json')
    response = responseTo(error)
  }
  if (!outgoing.headersSent) {
    outgoing.statusCode = response.code
    if (response.retryAfter) outgoing.setHeader('retry-after', response.retryAfter)
  }
  outgoing.end(response.body)
}

function stream(send: Send, request: Request, outgoing: ServerResponse): Promise<Response> {
  // A watch that is refused is refused at once. Any other gets its headers, even if it has no events.
  const opening = setImmediate(() => outgoing.flushHeaders())
  const onChunk = (chunk: Buffer): undefined =>
    void (outgoing.writableLength > mostUnsentBytes ? outgoing.destroy() : outgoing.write(chunk))
  return send({ ...request, onChunk }).finally(() => clearImmediate(opening))
}

function methodOf({ method }: IncomingMessage): Request['method'] {
  const known = (['GET', 'POST', 'PUT', 'PATCH', 'DELETE'] as const).find((each) => each === method)
  if (!known) throw refusal({ code: 405, message: `the server does not allow the method ${method}` })
  return known
}

function impersonated(store: Store, sender: User, { headersDistinct }: IncomingMessage): User {
  const textsOf = (header: string) =>
    headersDistinct[header]?.map((value) => Buffer.from(value, 'latin1').toString())
  const [username] = textsOf('impersonate-user') ?? []
  if (!username) return sender
  const check = (access: Omit<Access, 'verb'>): void =>
    authorize(store, sender, { ...access, verb: 'impersonate' })
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(username) ?? []
  check(name ? { resource: 'serviceaccounts', namespace, name } : { resource: 'users', name: username })
  const groups = textsOf('impersonate-group')
  for (const name of groups ?? []) check({ resource: 'groups', name })
  const extras = Object.keys(headersDistinct)
    .filter((header) => header.startsWith(extraPrefix))
    .map((header) => [unescape(header.slice(extraPrefix.length)), textsOf(header) ?? []] as const)
  for (const [subresource, values] of extras)
    for (const name of values)
      check({ group: 'authentication.k8s.io', resource: 'userextras', subresource, name })
  return { ...userNamed(username, groups), extra: extras.length > 0 ? Object.fromEntries(extras) : undefined }
}

/** Node.js writes a header's characters as single bytes. */
function warningHeader(text: string): string {
  const quoted = text.replace(/\p{Cc}/gu, ' ').replace(/["\\]/g, '\\$&')
  return Buffer.from(`299 - "${quoted}"`).toString('latin1')
}
