import { TerminalError } from '../../failure/errors.js'
import { keyOf, type KubeObject } from '../../kube/kind.js'
import { decodeOrRaw } from '../cache/decode.js'
import type { CachedReader } from '../define/controller-types.js'
import type { ReadTracker } from '../watches/read-tracker.js'
import type { Watches } from '../watches/watches.js'

/** Reads for a limit's `max`. A change to what it has read reconciles `object`, which then asks for its slots anew. */
export const cachedReader =
  (
    { watches, readTracker }: { watches: Watches; readTracker: ReadTracker },
    { metadata }: KubeObject,
  ): CachedReader =>
  (kind, name) => {
    const entries = watches.entriesFor(kind)
    if (entries.length === 0) throw new TerminalError(`A limit reads ${kind.kind}. Add that kind to watches.`)
    const address = { namespace: kind.namespaced ? metadata.namespace : undefined, name }
    readTracker.onObject(keyOf(metadata), kind, address)
    const found = entries.map(({ informer }) => informer.get(address)).find(Boolean)
    return found && decodeOrRaw(kind, found)
  }
