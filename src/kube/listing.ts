import { ApiError } from '../failure/api-error.js'
import { parseJson } from './json-text.js'
import type { Kind, KubeObject } from './kind.js'
import { withQuery, type Query } from './paths.js'
import type { Call, Transport } from './transport/transport.js'

/** A set of objects to list or watch. */
export interface Collection {
  kind: Kind
  path: string
  query: Query
  metadataOnly?: boolean
}

export interface Page<T> {
  items: T[]
  resourceVersion: string
  /** Continues the list, unless this is its last page. */
  next?: string
  /** The earlier pages are void, and this one holds the whole list. */
  startsOver?: boolean
}

export type PageOptions = Pick<Call, 'signal' | 'timeoutMs' | 'urgent'>

const pageSize = 500

export const acceptMetadata = (as: string): string =>
  `application/json;as=${as};g=meta.k8s.io;v=v1,application/json`

/** Reads one snapshot, a page at a time. */
export async function* pagesOf<T extends KubeObject>(
  transport: Transport,
  collection: Collection,
  options: PageOptions,
): AsyncGenerator<Page<T>> {
  const read = (paging: Query) => readPage<T>(transport, collection, paging, options)
  let next: string | undefined
  do {
    const page = await read({ limit: pageSize, continue: next }).catch(async (error: unknown) => {
      if (!(next && error instanceof ApiError && error.code === 410)) throw error
      // The snapshot has expired. Another in pages would take as long, and might never be finished either.
      return { ...(await read({})), startsOver: true }
    })
    yield page
    next = page.next
  } while (next)
}

/** Reads from the server's newest state, unless `paging` continues an earlier list. */
export async function readPage<T extends KubeObject>(
  transport: Transport,
  { kind, path, query, metadataOnly }: Collection,
  paging: Query,
  options: PageOptions,
): Promise<Page<T>> {
  const accept = metadataOnly ? acceptMetadata('PartialObjectMetadataList') : undefined
  const pagePath = withQuery(path, { ...query, ...paging })
  const { body } = await transport.send({ method: 'GET', path: pagePath, kind, accept, ...options })
  const page = parseJson(body) as {
    items: T[] | null
    metadata: { resourceVersion: string; continue?: string }
  }
  const items = page.items ?? []
  for (const item of items) identify(item, kind)
  return { items, resourceVersion: page.metadata.resourceVersion, next: page.metadata.continue }
}

/** Items of a built-in kind come without their kind, and metadata comes under another. */
export function identify<T extends KubeObject>(object: T, kind: Kind): T {
  object.apiVersion = kind.apiVersion
  object.kind = kind.kind
  return object
}
