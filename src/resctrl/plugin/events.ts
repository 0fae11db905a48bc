import type { ResctrlError } from '../errors.js'

/** Whether a pod has a monitoring group. */
export type ResctrlGroupState =
  { readonly type: 'Exists'; readonly path: string } | { readonly type: 'Failed' }

/** `NoPod`: its pod is unknown. `Reconciled`: all its threads are monitored. `Partial`: not all are. */
export type ContainerSyncState = 'NoPod' | 'Partial' | 'Reconciled'

/** The whole state of one pod. */
export interface PodResctrlState {
  readonly podUid: string
  readonly groupState: ResctrlGroupState
  readonly totalContainers: number
  readonly reconciledContainers: number
}

/** A change to one pod. */
export type PodResctrlEvent =
  ({ readonly type: 'AddOrUpdate' } & PodResctrlState) | { readonly type: 'Removed'; readonly podUid: string }

/** A pod's state as of its latest event, with its name. */
export interface PodSnapshot extends PodResctrlState {
  readonly name: string
  readonly namespace: string
}

/** The last failure for a pod or a container. `NoThreads` means that the container's cgroup cannot be seen. */
export interface Problem {
  readonly kind: ResctrlError['kind'] | 'Capacity' | 'NotSelected' | 'NoThreads'
  readonly message: string
}

/** What keeps a pod from being fully monitored. */
export interface PodDiagnosis {
  /** Why it has no group, if it has none. */
  readonly whyNoGroup: Problem | undefined
  readonly unreconciledContainers: readonly { readonly id: string; readonly problem: Problem | undefined }[]
}

/**
 * A bounded queue that never blocks the sender. It drops the oldest event, so a reader can always apply the
 * remaining ones on top of a snapshot.
 */
export class EventQueue {
  readonly #events: PodResctrlEvent[] = []
  readonly #readers = new Set<() => void>()
  readonly #capacity: number
  dropped = 0

  constructor(capacity: number) {
    this.#capacity = capacity
  }

  push(event: PodResctrlEvent): void {
    if (this.#events.push(event) > this.#capacity) {
      this.#events.shift()
      this.dropped++
    }
    for (const wake of this.#readers) wake()
  }

  takeAll(): PodResctrlEvent[] {
    return this.#events.splice(0)
  }

  async *read(signal?: AbortSignal): AsyncGenerator<PodResctrlEvent, void> {
    while (!signal?.aborted) {
      const event = this.#events.shift()
      if (event) yield event
      else await this.#arrival(signal)
    }
  }

  #arrival(signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        this.#readers.delete(wake)
        signal?.removeEventListener('abort', wake)
        resolve()
      }
      this.#readers.add(wake)
      signal?.addEventListener('abort', wake)
    })
  }
}
