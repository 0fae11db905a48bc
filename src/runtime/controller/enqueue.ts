import { messageOf } from '../../base/usage-error.js'
import { addressOf, keyOf, type KubeObject, type ObjectRef } from '../../kube/kind.js'
import { decodeValid } from '../cache/decode.js'
import type { Change } from '../cache/store.js'
import type { Lookup } from '../define/controller-types.js'
import type { ControllerDeps } from '../reconcile/deps.js'
import type { Feature } from '../reconcile/feature.js'
import { hasDeletedChild } from '../state/deleted-child.js'
import type { EventSource } from '../watches/event-source.js'
import { decodeWatched, type WatchEntry } from '../watches/watches.js'

type Deps = Pick<ControllerDeps, 'config' | 'watches' | 'readTracker' | 'states' | 'isHeld' | 'world' | 'log'>

/** Queues the objects that each of an informer's changes concerns, and all objects if its kind appears late. */
export const informerSource =
  (deps: Deps, features: readonly Feature[], entry: WatchEntry): EventSource =>
  ({ enqueue, signal }) => {
    const stopListening = entry.informer.listen({
      onChange(change) {
        if (change.deleted && entry.role === 'owned') noteDeletedChild(deps, entry, change.object)
        const matters = isWorthReconciling(deps, features, entry, change)
        for (const key of keysFor(deps, entry, change))
          if (matters || (entry.role === 'owned' && deps.states.followsChildren(key)))
            enqueue(key, 'event', change)
      },
      onSynced() {
        for (const key of deps.watches.keys()) enqueue(key, 'installed')
      },
    })
    signal.addEventListener('abort', stopListening)
  }

function noteDeletedChild({ watches, states, isHeld }: Deps, entry: WatchEntry, child: KubeObject): void {
  const key = watches.ownerKeyOf(entry, child)
  if (key && isHeld(key) && watches.object(key)) states.set(key, hasDeletedChild, true)
}

// Objects that are due within this time of each other share a timer.
const shortestStepMs = 100

/**
 * Queues every object once in each `resync` period, at even distances. The first round begins after one period, since
 * the start has queued them all. Each period is shortened by up to a tenth at random.
 */
export const resyncSource =
  ({ config, watches, world: { clock, random } }: Deps): EventSource =>
  ({ enqueue, signal }) => {
    if (config.resyncMs === 0) return
    let cancelTimer = (): void => {}
    function startRound(keys: readonly string[]): void {
      const periodMs = config.resyncMs * (1 - random() / 10)
      const steps = Math.max(1, Math.min(keys.length, Math.floor(periodMs / shortestStepMs)))
      const endOf = (step: number): number => Math.ceil((keys.length * step) / steps)
      function take(step: number): void {
        if (step === steps) return startRound(watches.keys())
        for (const key of keys.slice(endOf(step), endOf(step + 1)))
          if (watches.object(key)) enqueue(key, 'resync')
        cancelTimer = clock.after(periodMs / steps, () => take(step + 1))
      }
      take(0)
    }
    startRound([])
    signal.addEventListener('abort', () => cancelTimer())
  }

/** Asks the entry's `when`, except about the changes that the runtime itself depends on. */
function isWorthReconciling(
  { watches, log }: Deps,
  features: readonly Feature[],
  entry: WatchEntry,
  { object, previous, deleted }: Change,
): boolean {
  if (!entry.when || deleted || previous?.metadata.uid !== object.metadata.uid) return true
  if (object.metadata.deletionTimestamp !== previous.metadata.deletionTimestamp) return true
  if (watches.ownerKeyOf(entry, object) !== watches.ownerKeyOf(entry, previous)) return true
  try {
    if (features.some((feature) => feature.dependsOn?.(entry, previous, object))) return true
    return entry.when(decodeWatched(entry, previous), decodeWatched(entry, object))
  } catch (error) {
    log.error(
      { kind: entry.kind.kind, changed: keyOf(object.metadata), error: messageOf(error) },
      'The when of a watch failed, so the change counts',
    )
    return true
  }
}

/** The keys that a change concerns: the object itself, its owner, those that read it, and whatever `map` names. */
function keysFor(deps: Deps, entry: WatchEntry, { object, previous }: Change): Set<string> {
  const keys = new Set<string>()
  if (entry.role === 'primary') keys.add(keyOf(object.metadata))
  for (const version of previous ? [previous, object] : [object]) {
    const owner = entry.role === 'owned' ? deps.watches.ownerKeyOf(entry, version) : undefined
    if (owner) keys.add(owner)
    for (const reader of deps.readTracker.readersOf(entry.kind, version)) keys.add(reader)
    if (entry.map) for (const key of mappedKeys(deps, entry, version)) keys.add(key)
  }
  return keys
}

function mappedKeys(
  { config: { kind }, watches, log }: Deps,
  entry: WatchEntry,
  changed: KubeObject,
): string[] {
  const lookup: Lookup<KubeObject> = {
    all: () => decodeValid(kind, watches.primary.all()),
    byIndex(name, value) {
      const { informer, index } = watches.index(kind, name)
      return decodeValid(kind, informer.lookUp(index, value))
    },
  }
  try {
    const refs: ObjectRef[] = [entry.map?.(decodeWatched(entry, changed), lookup) ?? []].flat()
    return refs.map((ref) => keyOf(addressOf(kind, ref, changed.metadata.namespace)))
  } catch (error) {
    log.error(
      { kind: entry.kind.kind, changed: keyOf(changed.metadata), error: messageOf(error) },
      'The map of a watch failed',
    )
    return []
  }
}
