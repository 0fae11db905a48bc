// Slows down an object whose reconciles are caught in a loop, with another writer or through `requeueAfter`.
import { keyOf, type KubeObject, type ManagedFieldsEntry } from '../../kube/kind.js'
import { ReconcileBudget } from '../capacity/budget.js'
import type { ControllerDeps } from '../reconcile/deps.js'
import type { Slot } from '../state/key-states.js'
import { defineFeature } from './registry.js'

/** The generation of an object that has been told of its requeues. */
const warned: Slot<number> = {}

defineFeature((deps) => {
  const { throttle, world, states, queue } = deps
  if (!throttle) return undefined
  const budget = new ReconcileBudget(world.clock, world.random, states)
  return {
    intercept(key, change) {
      const waitMs = budget.admit(key, change)
      if (waitMs > 0 && queue.defer(key, waitMs)) void reportLoop(deps, key, change.object)
      return waitMs > 0
    },
    after({ reconciled: { key, current } }, outcome) {
      const { next } = outcome
      if (!('afterMs' in next)) return outcome
      const afterMs = budget.requeue(key, next.afterMs)
      if (afterMs === next.afterMs) return outcome
      if (current && states.get(key, warned) !== (current.metadata.generation ?? 0))
        reportRequeues(deps, key, current)
      return { ...outcome, next: { ...next, afterMs } }
    },
    ended: ({ reconciled }, _, writes) => budget.charge(reconciled.key, writes),
  }
})

function reportRequeues(
  { config, states, events, log }: ControllerDeps,
  key: string,
  object: KubeObject,
): void {
  const message =
    'Reconciles are slowed down to 5 a second, because each has a shorter requeueAfter than that allows.'
  states.set(key, warned, object.metadata.generation ?? 0)
  log.warn({ object: key }, message)
  events.record(config.fieldManager, object, { type: 'Warning', reason: 'HotLoop', message })
}

/** Tells the log, Events and metrics that `key` has met its budget of reconciles, and who keeps changing `changed`. */
async function reportLoop(deps: ControllerDeps, key: string, changed: KubeObject): Promise<void> {
  const { config, watches, observer, events, log } = deps
  const manager = await lastWriterOf(deps, changed)
  const message =
    `Reconciles are slowed down, because ${changed.kind} ${keyOf(changed.metadata)} ` +
    `keeps being ${describeWriter(manager, config.fieldManager)}, and each change causes another write.`
  observer.throttled(manager ?? '')
  log.warn({ object: key, manager }, message)
  const object = watches.object(key)
  if (object) events.record(config.fieldManager, object, { type: 'Warning', reason: 'HotLoop', message })
}

function describeWriter(manager: string | undefined, ours: string): string {
  if (manager === undefined) return 'deleted or replaced'
  const byManager = `changed by the field manager ${manager}`
  return manager === ours ? `${byManager}, from another object or replica of this controller` : byManager
}

/** The cache keeps only our own `managedFields`, so this asks the server. A deletion leaves no name. */
async function lastWriterOf(
  { client, watches, config }: ControllerDeps,
  changed: KubeObject,
): Promise<string | undefined> {
  const entry = watches.entries.find(
    ({ kind }) => kind.kind === changed.kind && kind.apiVersion === changed.apiVersion,
  )
  const stored = entry && (await client.get(entry.kind, changed).catch(() => undefined))
  // Times have whole seconds. Within one, the change was someone else's, and more likely not to status.
  const rank = ({ time, manager, subresource }: ManagedFieldsEntry & { time?: string }): string =>
    `${time} ${Number(manager !== config.fieldManager)} ${Number(subresource !== 'status')}`
  return stored?.metadata.managedFields?.toSorted((a, b) => rank(b).localeCompare(rank(a)))[0]?.manager
}
