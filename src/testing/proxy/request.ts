import { unescape } from 'node:querystring'
import { BinaryReader } from '../../base/protobuf.js'
import { parse } from 'yaml'
import { resourceName } from '../../kube/kind.js'
import { UsageError } from '../../observe/index.js'

/** What a request does. `apply` is a server-side apply, and `patch` any other patch. */
export type Verb =
  'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'apply' | 'delete' | 'deletecollection'

/** A request that reached the proxy. Parts that it does not have are empty. */
export interface ProxiedRequest {
  readonly verb: Verb
  readonly group: string
  readonly version: string
  /** The plural, such as `configmaps`. Empty for discovery and other paths that hold no objects. */
  readonly resource: string
  readonly subresource: string
  readonly namespace: string
  /** For a create, the name in the body. */
  readonly name: string
  readonly path: string
  readonly query: Readonly<Record<string, string>>
  /** Parsed, if it is JSON or YAML. */
  readonly body: unknown
  /** The status code that the client got: 0 if it got no response, and undefined until that is known. */
  code: number | undefined
  /** The real server's status code. Undefined if the server has not responded. */
  serverCode: number | undefined
}

type OneOrAnyOf<T> = T | readonly T[]

/**
 * Chooses requests by a predicate, or by fields that must all match. The verb `write` stands for every verb that
 * changes something.
 *
 * @example
 * { verb: 'write', resource: ['configmaps', 'secrets'], namespace: 'demo' }
 */
export type RequestMatch =
  | ((request: ProxiedRequest) => boolean)
  | {
      verb?: OneOrAnyOf<Verb | 'write'>
      group?: OneOrAnyOf<string>
      resource?: OneOrAnyOf<string>
      subresource?: OneOrAnyOf<string>
      namespace?: OneOrAnyOf<string>
      name?: OneOrAnyOf<string>
      code?: OneOrAnyOf<number>
    }

export const isWrite = ({ verb }: ProxiedRequest): boolean => !['get', 'list', 'watch'].includes(verb)

/** Such as `deployments.apps`. */
export const resourceOf = ({ resource, group }: ProxiedRequest): string =>
  resourceName({ plural: resource, group })

export function matches(match: RequestMatch, request: ProxiedRequest): boolean {
  if (typeof match === 'function') return match(request)
  return Object.entries(match).every(([field, wanted]) => {
    if (!(field in request)) throw new UsageError(`A request has no field "${field}" to match.`)
    const actual = request[field as keyof ProxiedRequest]
    const fits = (value: unknown) =>
      value === actual || (field === 'verb' && value === 'write' && isWrite(request))
    return wanted === undefined || [wanted].flat().some(fits)
  })
}

/** Reads a request as the API server does. */
export function parseRequest(
  method: string,
  target: string,
  contentType = '',
  content: Buffer = Buffer.alloc(0),
): ProxiedRequest {
  const { pathname: path, searchParams } = new URL(`https://proxy${target}`)
  const query = Object.fromEntries(searchParams)
  const place = parsePath(path)
  const body = parseBody(contentType, content)
  const verb = verbOf(method, contentType, place.resource !== '' && place.name === '', query.watch)
  const name = place.name || (verb === 'create' ? nameIn(body) : '')
  return { verb, ...place, name, path, query, body, code: undefined, serverCode: undefined }
}

function parsePath(path: string) {
  const [root, ...parts] = path.split('/').filter(Boolean).map(unescape)
  const [group = '', version = '', ...rest] = root === 'api' ? ['', ...parts] : root === 'apis' ? parts : []
  const inNamespace =
    rest[0] === 'namespaces' && rest.length > 2 && !['status', 'finalize'].includes(rest[2] ?? '')
  const [namespace = '', resource = '', name = '', subresource = ''] = inNamespace
    ? rest.slice(1)
    : ['', ...rest]
  return { group, version, resource, subresource, namespace, name }
}

function verbOf(method: string, contentType: string, onCollection: boolean, watch: string | undefined): Verb {
  if (method === 'POST') return 'create'
  if (method === 'PUT') return 'update'
  if (method === 'PATCH') return contentType.includes('apply-patch') ? 'apply' : 'patch'
  if (method === 'DELETE') return onCollection ? 'deletecollection' : 'delete'
  if (!onCollection) return 'get'
  return watch === undefined || ['0', 'false'].includes(watch) ? 'list' : 'watch'
}

function parseBody(contentType: string, content: Buffer): unknown {
  if (content.length === 0) return undefined
  const readers: ((text: string) => unknown)[] = contentType.includes('yaml')
    ? [JSON.parse, parse]
    : [JSON.parse]
  for (const read of readers) {
    try {
      return read(content.toString())
    } catch {
      // Whether a body is acceptable is for the real server to say.
    }
  }
  return content
}

export function nameIn(body: unknown): string {
  if (Buffer.isBuffer(body)) return nameInProtobuf(body)
  const name = (body as { metadata?: { name?: unknown } } | null | undefined)?.metadata?.name
  return typeof name === 'string' ? name : ''
}

/** After four magic bytes comes an envelope. Its field 2 is the object, whose field 1 is the metadata. */
function nameInProtobuf(body: Buffer): string {
  try {
    return Buffer.from([2, 1, 1].reduce(protobufField, body.subarray(4))).toString()
  } catch {
    return ''
  }
}

/** Throws if there is no such field. */
function protobufField(message: Uint8Array, wanted: number): Uint8Array {
  for (const reader = new BinaryReader(message); ;) {
    const [number, type] = reader.tag()
    if (number === wanted) return reader.bytes()
    reader.skip(type)
  }
}
