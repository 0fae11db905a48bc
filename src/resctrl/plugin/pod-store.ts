import { isDeepStrictEqual } from 'node:util'
import type { Container, PodSandbox } from '../nri/handler.js'
import type { ContainerSyncState, EventQueue, PodResctrlState, Problem, ResctrlGroupState } from './events.js'

export interface GroupRecord {
  readonly path: string
  /** Whether a thread has ever been in it, which makes its counters worth keeping. */
  used: boolean
}

export interface PodRecord {
  readonly uid: string
  /** The sandbox that the runtime reported last. */
  latest: PodSandbox
  readonly sandboxIds: Set<string>
  readonly containers: Set<ContainerRecord>
  /**
   * By control group. A thread can be monitored only inside its own control group, so a pod may need several.
   */
  readonly groups: Map<string, GroupRecord>
  /** The control group in which to create its first group. */
  preferredControlGroup: string
  reconciled: number
  /** Whether creating its first group was attempted. Until then it has no group state and no event. */
  attempted: boolean
  published?: PodResctrlState
  priority?: number
  /** The last error that was logged for it. */
  problem?: Problem
}

export interface ContainerRecord extends Container {
  pod?: PodRecord
  state: ContainerSyncState
  /**
   * Whether its first reconcile was attempted, or skipped for lack of a group. After that, the caller retries
   * it.
   */
  attempted: boolean
  /** It has no thread left to monitor, and so counts as `Reconciled`. */
  exited?: boolean
  problem?: Problem
}

export function groupStateOf(pod: PodRecord): ResctrlGroupState {
  const [first] = pod.groups.values()
  return first ? { type: 'Exists', path: first.path } : { type: 'Failed' }
}

/** The known pods and containers. It does no I/O, so each change and its event are atomic. */
export class PodStore {
  /** By UID, in order of arrival. */
  readonly pods = new Map<string, PodRecord>()
  readonly containers = new Map<string, ContainerRecord>()
  readonly #podOfSandbox = new Map<string, PodRecord>()
  readonly #withoutPod = new Set<ContainerRecord>()
  readonly #events: EventQueue

  constructor(events: EventQueue) {
    this.#events = events
  }

  /** False once the pod is removed, even if another has taken its UID. */
  hasPod(pod: PodRecord): boolean {
    return this.pods.get(pod.uid) === pod
  }

  hasContainer(container: ContainerRecord): boolean {
    return this.containers.get(container.id) === container
  }

  addSandbox(sandbox: PodSandbox): PodRecord {
    const pod = this.#podOfSandbox.get(sandbox.id) ?? this.pods.get(sandbox.uid) ?? newPod(sandbox)
    pod.latest = { ...sandbox }
    pod.sandboxIds.add(sandbox.id)
    this.pods.set(pod.uid, pod)
    this.#podOfSandbox.set(sandbox.id, pod)
    for (const container of this.#withoutPod) {
      if (container.podSandboxId === sandbox.id) this.#attach(container, pod)
    }
    return pod
  }

  /** Forgets a sandbox and its containers. Returns the pod if that was its last sandbox. */
  removeSandbox(id: string): PodRecord | undefined {
    const pod = this.#podOfSandbox.get(id)
    for (const container of pod?.containers ?? this.#withoutPod) {
      if (container.podSandboxId === id) this.removeContainer(container.id)
    }
    if (!pod) return undefined
    this.#podOfSandbox.delete(id)
    pod.sandboxIds.delete(id)
    if (pod.sandboxIds.size > 0) {
      this.publish(pod)
      return undefined
    }
    this.removePod(pod)
    return pod
  }

  removePod(pod: PodRecord): void {
    for (const { id } of pod.containers) this.removeContainer(id)
    for (const id of pod.sandboxIds) this.#podOfSandbox.delete(id)
    this.pods.delete(pod.uid)
    if (pod.published) this.#events.push({ type: 'Removed', podUid: pod.uid })
  }

  addContainer(container: Container): ContainerRecord {
    const known = this.containers.get(container.id)
    if (known) {
      // A snapshot can describe a container that is created but not started, and has no cgroup yet.
      known.cgroupsPath = container.cgroupsPath
      known.rdtClass = container.rdtClass
      if (known.exited) this.mark(known, 'Partial')
      known.exited = false
      return known
    }
    const record: ContainerRecord = { ...container, state: 'NoPod', attempted: false }
    this.containers.set(record.id, record)
    const pod = this.#podOfSandbox.get(record.podSandboxId)
    if (pod) this.#attach(record, pod)
    else this.#withoutPod.add(record)
    return record
  }

  /** Returns the container's pod, whose counts have changed. */
  removeContainer(id: string): PodRecord | undefined {
    const container = this.containers.get(id)
    if (!container) return undefined
    this.mark(container, 'Partial')
    this.containers.delete(id)
    this.#withoutPod.delete(container)
    container.pod?.containers.delete(container)
    return container.pod
  }

  /** Makes the store match a snapshot. Returns the pods that are gone. */
  replace(sandboxes: readonly PodSandbox[], containers: readonly Container[]): PodRecord[] {
    const sandboxIds = new Set(sandboxes.map(({ id }) => id))
    const containerIds = new Set(containers.map(({ id }) => id))
    for (const sandbox of sandboxes) this.addSandbox(sandbox)
    const gone = [...this.pods.values()].filter(
      (pod) => ![...pod.sandboxIds].some((id) => sandboxIds.has(id)),
    )
    for (const pod of gone) this.removePod(pod)
    for (const id of this.#podOfSandbox.keys()) if (!sandboxIds.has(id)) this.removeSandbox(id)
    for (const id of this.containers.keys()) if (!containerIds.has(id)) this.removeContainer(id)
    for (const container of containers) this.addContainer(container)
    return gone
  }

  /** Records the result of a reconcile, unless the container was removed meanwhile. */
  mark(container: ContainerRecord, state: 'Partial' | 'Reconciled'): void {
    if (!container.pod || container.state === state || !this.hasContainer(container)) return
    container.state = state
    container.pod.reconciled += state === 'Reconciled' ? 1 : -1
  }

  /** Records that another program removed a group, so that its threads are no longer monitored. */
  loseGroup(pod: PodRecord, controlGroup: string): void {
    pod.groups.delete(controlGroup)
    for (const container of pod.containers) this.mark(container, 'Partial')
  }

  /** Emits the pod's state if it differs from the last that was emitted. */
  publish(pod: PodRecord): void {
    if (!pod.attempted || !this.hasPod(pod)) return
    const state = {
      podUid: pod.uid,
      groupState: groupStateOf(pod),
      totalContainers: pod.containers.size,
      reconciledContainers: pod.reconciled,
    }
    if (isDeepStrictEqual(state, pod.published)) return
    pod.published = state
    this.#events.push({ type: 'AddOrUpdate', ...state })
  }

  #attach(container: ContainerRecord, pod: PodRecord): void {
    this.#withoutPod.delete(container)
    container.pod = pod
    container.state = 'Partial'
    pod.containers.add(container)
  }
}

const newPod = (sandbox: PodSandbox): PodRecord => ({
  uid: sandbox.uid,
  latest: sandbox,
  sandboxIds: new Set(),
  containers: new Set(),
  groups: new Map(),
  preferredControlGroup: '',
  reconciled: 0,
  attempted: false,
})
