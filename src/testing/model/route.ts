import { unescape } from 'node:querystring'
import type { Request } from '../../kube/send.js'

/** What a request does. `apply` is a server-side apply, and `patch` any other patch. */
export type Verb =
  'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'apply' | 'delete' | 'deletecollection'

/** What a request's method and path ask for. Parts that it does not have are empty. */
export interface Route {
  readonly verb: Verb
  readonly group: string
  readonly version: string
  /** The plural, such as `configmaps`. Empty for discovery and other paths that hold no objects. */
  readonly resource: string
  readonly subresource: string
  readonly namespace: string
  readonly name: string
  /** Without its query. */
  readonly path: string
  readonly query: Readonly<Record<string, string>>
}

/** Reads a request as the API server does. */
export function routeOf(request: { method: string } & Pick<Request, 'path' | 'contentType'>): Route {
  const mark = request.path.indexOf('?')
  const path = mark < 0 ? request.path : request.path.slice(0, mark)
  const query = mark < 0 ? {} : parseQuery(request.path.slice(mark + 1))
  const parts = path.split('/').filter(Boolean).map(decoded)
  const start = parts[0] === 'api' ? 1 : parts[0] === 'apis' ? 2 : parts.length
  const group = parts[0] === 'apis' ? (parts[1] ?? '') : ''
  const version = parts[start] ?? ''
  const inner = parts[start + 3]
  const inNamespace =
    parts[start + 1] === 'namespaces' && inner !== undefined && inner !== 'status' && inner !== 'finalize'
  const namespace = inNamespace ? (parts[start + 2] ?? '') : ''
  const [resource = '', name = '', subresource = ''] = parts.slice(start + (inNamespace ? 3 : 1))
  const verb = verbOf(request.method, request.contentType, resource !== '' && name === '', query.watch)
  return { verb, group, version, resource, subresource, namespace, name, path, query }
}

/** Whether a boolean option of the query is set. */
export const isOn = (value: string | undefined): boolean =>
  value !== undefined && value !== '0' && value.toLowerCase() !== 'false'

const decoded = (text: string): string => (text.includes('%') ? unescape(text) : text)

function parseQuery(text: string): Record<string, string> {
  const query: Record<string, string> = {}
  for (const pair of text.replaceAll('+', ' ').split('&')) {
    const equals = pair.indexOf('=')
    if (equals >= 0) query[decoded(pair.slice(0, equals))] = decoded(pair.slice(equals + 1))
    else if (pair) query[decoded(pair)] = ''
  }
  return query
}

function verbOf(method: string, contentType = '', onCollection: boolean, watch: string | undefined): Verb {
  if (method === 'POST') return 'create'
  if (method === 'PUT') return 'update'
  if (method === 'PATCH') return contentType.includes('apply-patch') ? 'apply' : 'patch'
  if (method === 'DELETE') return onCollection ? 'deletecollection' : 'delete'
  if (!onCollection) return 'get'
  return isOn(watch) ? 'watch' : 'list'
}
