import { createLogger, messageOf, UsageError, type Logger } from '../../observe/index.js'
import { inBatches } from '../batches.js'
import { OutOfRmids, ResctrlError } from '../errors.js'
import type { ThreadSource } from '../kernel/cgroups.js'
import type { Resctrl } from '../kernel/resctrl.js'
import type { Container, NriHandler, PodSandbox } from '../nri/handler.js'
import {
  EventQueue,
  type ContainerSyncState,
  type PodDiagnosis,
  type PodResctrlEvent,
  type PodSnapshot,
  type ResctrlGroupState,
} from './events.js'
import { Groups } from './groups.js'
import { Pass } from './pass.js'
import { groupStateOf, PodStore, type ContainerRecord, type PodRecord } from './pod-store.js'
import { byPriority, isWaiting, retryPass, type RetryDeps, type RetrySummary } from './retry.js'

/** Options of {@link ResctrlPlugin}. */
export interface ResctrlPluginOptions {
  resctrl: Resctrl
  threads: ThreadSource
  /** How many times one reconcile, first or retried, may move threads. Default: 3. */
  maxReconcilePasses?: number
  /** How many unread events are kept. Beyond that the oldest is dropped. Default: 8192. */
  eventCapacity?: number
  /** Which pods get a group. The others have no events, and lose any group from before. Default: all. */
  select?: (pod: PodSandbox) => boolean
  /** Among the pods that wait, a higher one is served first. No pod loses its group to another. Default: all are equal. */
  priorityOf?: (pod: PodSandbox) => number | Promise<number>
  /** Default: a logger at level `info`. */
  log?: Logger
}

/**
 * Gives each pod a monitoring group and moves its containers' threads in. It has no timer: whatever
 * could not be done waits until the caller retries. Calls may overlap.
 *
 * @example
 * const plugin = new ResctrlPlugin({ resctrl: await openResctrl(), threads: await openCgroups() })
 * connectNri(plugin)
 * setInterval(() => void plugin.retryAllOnce().catch(console.error), 10_000)
 * for await (const event of plugin.events()) console.log(event)
 */
export class ResctrlPlugin implements NriHandler {
  readonly #events: EventQueue
  readonly #store: PodStore
  readonly #groups: Groups
  readonly #threads: ThreadSource
  readonly #log: Logger
  readonly #retryDeps: RetryDeps
  readonly #select: ResctrlPluginOptions['select']
  /** The UIDs of the pods that are not selected, by sandbox id. */
  readonly #leftOut = new Map<string, string>()
  #synchronized = false

  constructor(options: ResctrlPluginOptions) {
    const { resctrl, threads, maxReconcilePasses = 3, eventCapacity = 8192, log = createLogger() } = options
    for (const [name, value] of Object.entries({ maxReconcilePasses, eventCapacity })) {
      if (Number.isInteger(value) && value > 0) continue
      throw new UsageError(`${name} is ${value}. Use a whole number, 1 or more.`)
    }
    this.#events = new EventQueue(eventCapacity)
    this.#store = new PodStore(this.#events)
    this.#groups = new Groups({ store: this.#store, resctrl, threads, maxReconcilePasses, log })
    this.#threads = threads
    this.#log = log
    this.#retryDeps = { store: this.#store, groups: this.#groups, priorityOf: options.priorityOf }
    this.#select = options.select
  }

  /** Yields each event, in order, until the signal aborts. An event goes to one reader only. */
  events(signal?: AbortSignal): AsyncIterable<PodResctrlEvent> {
    return this.#events.read(signal)
  }

  /** Takes the events that are waiting, for a caller that polls. */
  takeEvents(): PodResctrlEvent[] {
    return this.#events.takeAll()
  }

  /** How many events were lost because they were not read in time. If it rises, take a snapshot. */
  droppedEvents(): number {
    return this.#events.dropped
  }

  /** Every pod, as of its latest event. */
  snapshot(): PodSnapshot[] {
    return [...this.#store.pods.values()].flatMap(({ published, latest: { name, namespace } }) =>
      published ? { ...published, name, namespace } : [],
    )
  }

  /** Why a pod has no group, and which of its containers are not reconciled. `undefined` for an unknown pod. */
  diagnose(podUid: string): PodDiagnosis | undefined {
    if ([...this.#leftOut.values()].includes(podUid))
      return {
        whyNoGroup: { kind: 'NotSelected', message: 'The pod is not selected.' },
        unreconciledContainers: [],
      }
    const pod = this.#store.pods.get(podUid)
    if (!pod) return undefined
    const removed = { kind: 'Io', message: 'Another program has removed its group.' } as const
    return {
      whyNoGroup: isWaiting(pod) ? (pod.problem ?? removed) : undefined,
      unreconciledContainers: [...pod.containers]
        .filter(({ state }) => state !== 'Reconciled')
        .map(({ id, problem }) => ({ id, problem })),
    }
  }

  /** Tries again to create a `Failed` pod's group. With no RMID free it rejects with a `CapacityError`. */
  async retryGroupCreation(podUid: string): Promise<ResctrlGroupState> {
    const pod = this.#store.pods.get(podUid)
    if (pod) await this.#groups.withPodLock(podUid, () => this.#groups.ensure(pod))
    if (pod && this.#store.hasPod(pod)) return groupStateOf(pod)
    throw new ResctrlError('PodNotFound', `No pod has the UID ${podUid}.`)
  }

  /** Tries again to move the threads of a `Partial` container whose pod has a group. */
  async retryContainerReconcile(containerId: string): Promise<ContainerSyncState> {
    const container = this.#store.containers.get(containerId)
    if (container) await this.#groups.reconcileIf('Partial', container)
    if (container && this.#store.hasContainer(container)) return container.state
    throw new ResctrlError('ContainerNotFound', `No container has the id ${containerId}.`)
  }

  /**
   * Retries `Failed` pods, by priority and then oldest first, until one is refused an RMID in each control group, and
   * then every `Partial` container. After any other error the pass goes on, and then rejects with a `RetryError`.
   */
  retryAllOnce(): Promise<RetrySummary> {
    return retryPass(this.#retryDeps)
  }

  /** Checks `Reconciled` containers again, because a process from `kubectl exec` starts outside the group. */
  recheckContainers(): Promise<void> {
    const pass = new Pass()
    const running = [...this.#store.containers.values()].filter(({ exited }) => !exited)
    return inBatches(running, (container) => this.#groups.retry('Reconciled', container, pass))
  }

  /**
   * Removes pods whose cgroup vanished with no event, and groups that have no pod. A pod whose group
   * has gone becomes `Failed`. It does nothing before the first snapshot. Returns how many it removed.
   */
  async sweep(): Promise<number> {
    if (!this.#synchronized) return 0
    let removed = 0
    await inBatches([...this.#store.pods.values()], async (pod) => {
      const { latest } = pod
      const vanished = await this.#hasVanished(pod).catch((error: unknown) => this.#groups.report(pod, error))
      // A static pod can be recreated, with the same UID, during the await above.
      if (!vanished || pod.latest !== latest || !this.#store.hasPod(pod)) return
      this.#store.removePod(pod)
      await this.#groups.release(pod)
      removed++
    })
    return removed + (await this.#groups.resync())
  }

  async synchronize(sandboxes: readonly PodSandbox[], containers: readonly Container[]): Promise<void> {
    this.#leftOut.clear()
    const selected = sandboxes.filter((sandbox) => this.#admits(sandbox))
    const gone = this.#store.replace(
      selected,
      containers.filter(({ podSandboxId }) => !this.#leftOut.has(podSandboxId)),
    )
    const pods = [...this.#store.pods.values()]
    this.#synchronized = true
    await Promise.all(gone.map((pod) => this.#groups.release(pod)))
    await this.#groups.resync().catch((error: unknown) => this.#log.warn(messageOf(error)))
    // The snapshot includes finished pods. If RMIDs are scarce, pods that have containers get them first.
    const inOrder = await byPriority(pods, this.#retryDeps)
    inOrder.sort((a, b) => Number(b.containers.size > 0) - Number(a.containers.size > 0))
    for (const pod of inOrder) await this.#setUp(pod)
  }

  async runPodSandbox(sandbox: PodSandbox): Promise<void> {
    if (!this.#admits(sandbox)) return
    const pod = this.#store.addSandbox(sandbox)
    this.#queueIfOthersWait(pod)
    await this.#setUp(pod)
  }

  async removePodSandbox({ id }: PodSandbox): Promise<void> {
    this.#leftOut.delete(id)
    const gone = this.#store.removeSandbox(id)
    if (gone) await this.#groups.release(gone)
  }

  async startContainer(container: Container, sandbox?: PodSandbox): Promise<void> {
    if (sandbox ? !this.#admits(sandbox) : this.#leftOut.has(container.podSandboxId)) return
    // Older runtimes can leave a pod out of both the snapshot and the events.
    if (sandbox) this.#store.addSandbox(sandbox)
    const record = this.#store.addContainer(container)
    if (record.pod) await this.#setUp(record.pod, record)
  }

  removeContainer({ id }: Container): Promise<void> {
    const pod = this.#store.removeContainer(id)
    if (pod) this.#store.publish(pod)
    return Promise.resolve()
  }

  /** Makes the first attempt for a new pod or container. It emits at most one event, and never rejects. */
  #setUp(pod: PodRecord, starting?: ContainerRecord): Promise<void> {
    const groups = this.#groups
    return groups.withPodLock(pod.uid, async () => {
      if (!pod.attempted) await groups.ensure(pod).catch((error: unknown) => groups.report(pod, error))
      const due = [...pod.containers].filter((container) => container === starting || !container.attempted)
      for (const container of due) {
        container.attempted = true
        await groups.reconcile(container).catch((error: unknown) => groups.report(container, error))
        if (container.problem?.kind === 'NoThreads') groups.logProblem(container)
      }
    })
  }

  #admits(sandbox: PodSandbox): boolean {
    const isSelected = this.#select?.(sandbox) ?? true
    if (!isSelected) this.#leftOut.set(sandbox.id, sandbox.uid)
    return isSelected
  }

  /** With priorities, a new pod must not take an RMID that has just been freed from under one that waits for it. */
  #queueIfOthersWait(pod: PodRecord): void {
    if (!this.#retryDeps.priorityOf || pod.attempted || pod.groups.size > 0) return
    const waitsInRoot = (other: PodRecord): boolean =>
      isWaiting(other) && other.problem?.kind === 'Capacity' && other.preferredControlGroup === ''
    if (![...this.#store.pods.values()].some(waitsInRoot)) return
    pod.attempted = true
    this.#groups.report(pod, new OutOfRmids())
  }

  async #hasVanished(pod: PodRecord): Promise<boolean> {
    if (!(await this.#threads.hasVanished(pod.latest.cgroupParent))) return false
    for (const { cgroupsPath } of pod.containers) {
      if ((await this.#threads.listThreads(cgroupsPath)).length > 0) return false
    }
    return true
  }
}
