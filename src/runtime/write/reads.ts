import { TransientError } from '../../failure/errors.js'
import type { CallOptions } from '../../kube/client-types.js'
import { isUnserved } from '../../kube/client.js'
import { controllerOf, keyOf, type Address, type Kind, type KubeObject } from '../../kube/kind.js'
import { compileSelector } from '../../kube/selector.js'
import type { Informer } from '../cache/informer.js'
import { isPartial } from '../cache/partial-object.js'
import type { QueryOptions } from '../define/context-types.js'
import { trim } from '../managed-fields/trim.js'
import { invalidObjects, type Watches } from '../watches/watches.js'
import type { ClientScope } from './scope.js'

// Everything here returns the cache's own objects. User code gets copies of them, never these.

/** Reads from the server, and updates the cache and the reconciled object with the response. */
export async function readLive(
  { client, cache, watches, reconciled }: ClientScope,
  kind: Kind,
  address: Address,
  options?: CallOptions,
): Promise<KubeObject | undefined> {
  const cachedUids = watches
    .entriesFor(kind)
    .flatMap(({ informer }) => informer.get(address)?.metadata.uid ?? [])
  const object = await client
    .get(kind, address, options)
    .catch((error: unknown) => orIfOptional(watches, kind, error, undefined))
  if (object) cache.assume(kind, trim(object))
  else for (const uid of cachedUids) cache.evict(kind, address, uid)
  if (reconciled.is(kind, address)) reconciled.update(object, 'read')
  return object
}

/** Reads from the server whatever now has the reconciled object's name. */
export const readReconciledLive = (scope: ClientScope): Promise<KubeObject | undefined> =>
  readLive(scope, scope.reconciled.kind, scope.reconciled.address)

/**
 * As {@link readLive}, for a read that may run beside writes of the reconciled object. Out of turn, its response
 * could overtake a write's, and that write would look like someone else's change.
 */
export function readLiveInTurn(
  scope: ClientScope,
  kind: Kind,
  address: Address,
  options?: CallOptions,
): Promise<KubeObject | undefined> {
  const send = () => readLive(scope, kind, address, options)
  return scope.reconciled.is(kind, address) ? scope.turns.take(kind, address, send) : send()
}

/** The server's version of an object, with the `managedFields` that the cache drops. */
export async function readWhole(
  { client }: ClientScope,
  kind: Kind,
  { metadata }: KubeObject,
): Promise<KubeObject> {
  const stored = await client.get(kind, metadata)
  if (stored?.metadata.uid === metadata.uid) return stored
  throw new TransientError(`${kind.kind} ${keyOf(metadata)} was deleted or replaced since it was read`)
}

/** After this many stale results in a row, only an edit of the spec counts, or a busy annotation would starve us. */
const mostStaleResults = 2

/**
 * Asks the server whether the reconciled object still asks for what it did when it was loaded. If it does not, the
 * result of this reconcile is dropped. A deletion cannot be undone, so each one must rest on such an answer.
 */
export async function isOwnerCurrent(scope: ClientScope): Promise<boolean> {
  const { reconciled, staleResults } = scope
  await readLiveInTurn(scope, reconciled.kind, reconciled.address)
  const isNewlyDeleted =
    reconciled.current?.metadata.deletionTimestamp !== reconciled.loaded?.metadata.deletionTimestamp
  if (isNewlyDeleted || (reconciled.edited && staleResults < mostStaleResults)) reconciled.markStale()
  return !reconciled.stale
}

/** As {@link isOwnerCurrent}, for a call of the user's code, which must not go on as if it had succeeded. */
export async function requireCurrentOwner(
  scope: ClientScope,
  consequence = 'nothing is deleted',
): Promise<void> {
  if (!(await isOwnerCurrent(scope)))
    throw new TransientError(
      `${scope.reconciled.key} has changed, so ${consequence} until it is reconciled again`,
    )
}

/** Reads from the cache if it covers this object, and otherwise from the server. */
export async function read(
  scope: ClientScope,
  kind: Kind,
  address: Address,
): Promise<KubeObject | undefined> {
  if (scope.reconciled.is(kind, address)) return scope.reconciled.current
  for (const informer of informersWithContent(scope.watches, kind, address.namespace)) {
    const object = informer.get(address)
    if (object && isPartial(object)) continue
    // Behind a selector, an object that is not cached may exist all the same.
    if (object || informer.scope.selector.text === '') return object
  }
  return readLive(scope, kind, address)
}

/** Makes a later change to this object reconcile ours again. Our own children do so already. */
export function dependOn(
  { watches, readTracker, reconciled }: ClientScope,
  kind: Kind,
  address: Address,
): void {
  const entries = watches.entriesFor(kind)
  const isOurChild = entries.some(({ role, informer }) => {
    const cached = role === 'owned' ? informer.get(address) : undefined
    return cached && controllerOf(cached)?.uid === reconciled.current?.metadata.uid
  })
  if (entries.length > 0 && !isOurChild && !reconciled.is(kind, address))
    readTracker.onObject(reconciled.key, kind, address)
}

/**
 * Lists from the cache if it covers the query, and otherwise from the server. A lookup in an index also returns
 * each object that fails its schema, since that may be a match.
 */
export async function query(
  { watches, readTracker, client, cache, reconciled }: ClientScope,
  kind: Kind,
  options: QueryOptions,
): Promise<KubeObject[]> {
  const namespace =
    kind.namespaced && !options.allNamespaces
      ? (options.namespace ?? reconciled.address.namespace)
      : undefined
  const selector = compileSelector(options.selector)
  const lookup = options.index && {
    ...watches.index(kind, options.index.name),
    values: [options.index.value, invalidObjects],
  }
  const matches = (object: KubeObject): boolean =>
    (namespace === undefined || object.metadata.namespace === namespace) &&
    selector.matches(object.metadata.labels) &&
    (!lookup || lookup.index.indexer(object).some((value) => lookup.values.includes(value)))
  if (watches.entriesFor(kind).length > 0) readTracker.onCollection(reconciled.key, kind, namespace, matches)

  const usable = options.live ? [] : informersWithContent(watches, kind, namespace, true)
  const wanted = selector.text.split(',')
  const informer = lookup
    ? usable.find((candidate) => candidate === lookup.informer)
    : usable.find(({ scope }) =>
        scope.selector.text.split(',').every((part) => !part || wanted.includes(part)),
      )
  if (informer) {
    const cached = lookup?.values.flatMap((value) => informer.lookUp(lookup.index, value)) ?? informer.all()
    const found = cached.filter(matches)
    if (!found.some(isPartial)) return inOrder(found)
  }

  const listed = await client
    .list(kind, { namespace, selector: selector.text })
    .catch((error: unknown) => orIfOptional(watches, kind, error, []))
  for (const object of listed) cache.assume(kind, trim(object))
  return inOrder(listed.filter(matches))
}

/** Synced informers that hold more than metadata. With `orAllWatched`, no namespace means every watched one. */
function informersWithContent(
  watches: Watches,
  kind: Kind,
  namespace: string | undefined,
  orAllWatched = false,
): Informer[] {
  return watches
    .entriesFor(kind)
    .filter(
      (entry) =>
        entry.informer.covers(namespace) || (orAllWatched && namespace === undefined && !entry.namespace),
    )
    .map(({ informer }) => informer)
    .filter((informer) => informer.current && !informer.scope.metadataOnly)
}

/** An optional kind that is not installed simply has no objects. */
function orIfOptional<T>(watches: Watches, kind: Kind, error: unknown, nothing: T): T {
  if (isUnserved(error) && watches.entriesFor(kind).some(({ optional }) => optional)) return nothing
  throw error
}

const inOrder = (objects: KubeObject[]): KubeObject[] =>
  objects.sort((a, b) => (keyOf(a.metadata) < keyOf(b.metadata) ? -1 : 1))
