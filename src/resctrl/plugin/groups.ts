import { join } from 'node:path'
import { messageOf, type Logger } from '../../observe/index.js'
import { hasCode, OutOfRmids, ResctrlError } from '../errors.js'
import type { ThreadSource } from '../kernel/cgroups.js'
import type { Resctrl } from '../kernel/resctrl.js'
import { converge } from './converge.js'
import type { ContainerSyncState } from './events.js'
import { Pass } from './pass.js'
import type { ContainerRecord, GroupRecord, PodStore, PodRecord } from './pod-store.js'

export interface GroupsOptions {
  store: PodStore
  resctrl: Resctrl
  threads: ThreadSource
  maxReconcilePasses: number
  log: Logger
}

/**
 * Makes all of the plugin's changes to resctrl. Work on one pod UID is serialized, so a slow mkdir cannot
 * finish after the rmdir of the same group. The store changes without that lock, so it is read again after
 * each await.
 */
export class Groups {
  readonly #options: GroupsOptions
  readonly #locks = new Map<string, Promise<unknown>>()
  #hasReportedPriority = false

  constructor(options: GroupsOptions) {
    this.#options = options
  }

  /** Runs `work` after all earlier work on this UID, then emits whatever has changed. */
  async withPodLock<T>(uid: string, work: () => Promise<T>): Promise<T> {
    const { store } = this.#options
    const result = (this.#locks.get(uid) ?? Promise.resolve()).then(work).finally(() => {
      const pod = store.pods.get(uid)
      if (pod) store.publish(pod)
    })
    const finished = result.catch(() => {})
    this.#locks.set(uid, finished)
    await finished
    if (this.#locks.get(uid) === finished) this.#locks.delete(uid)
    return result
  }

  /** Gives the pod a group if it has none. Call it inside `withPodLock`. */
  async ensure(pod: PodRecord): Promise<void> {
    try {
      if (pod.groups.size > 0 || !this.#options.store.hasPod(pod)) return
      await this.#create(
        pod,
        (await this.#isControlGroup(pod.preferredControlGroup)) ? pod.preferredControlGroup : '',
      )
    } finally {
      pod.attempted = true
    }
  }

  /** Moves a container's threads into its pod's groups. Call it inside `withPodLock`. */
  async reconcile(container: ContainerRecord, pass = new Pass()): Promise<void> {
    const { store, threads, maxReconcilePasses } = this.#options
    const { pod } = container
    if (!pod || pod.groups.size === 0 || !store.hasContainer(container)) return
    const outcome = await converge(
      {
        listThreads: () => threads.listThreads(container.cgroupsPath),
        listMembers: () => this.#members(pod),
        move: (outside) =>
          this.#move(pod, container, outside, pass).catch((error: unknown) => {
            store.mark(container, 'Partial')
            throw error
          }),
      },
      maxReconcilePasses,
    )
    container.exited = outcome === 'NoThreads' && (await this.#hasExited(container, pod))
    if (outcome === 'NoThreads' && !container.exited) {
      const fix = "Check that --cgroup-root is the host's cgroup mount, and that hostPID is true."
      container.problem = {
        kind: outcome,
        message: `Found no thread in the cgroup "${container.cgroupsPath}". ${fix}`,
      }
      return
    }
    store.mark(container, outcome === 'Partial' ? outcome : 'Reconciled')
    container.problem = undefined
  }

  /** Reconciles a container if it is still in this state once its pod's turn has come. */
  async reconcileIf(state: ContainerSyncState, container: ContainerRecord, pass?: Pass): Promise<void> {
    if (!container.pod) return
    await this.withPodLock(container.pod.uid, async () => {
      if (container.state === state) await this.reconcile(container, pass)
    })
  }

  /** As `reconcileIf`, for a container that has a group to go to. A failure is logged. */
  async retry(state: ContainerSyncState, container: ContainerRecord, pass: Pass): Promise<void> {
    if (container.state !== state || !container.pod?.groups.size) return
    await this.reconcileIf(state, container, pass).catch((error: unknown) => {
      this.report(container, error)
      pass.fail(error)
    })
  }

  /** A function that finds the control group of a pod's threads, if that is not the root. It is good for one pass. */
  async controlGroupFinder(): Promise<(pod: PodRecord) => Promise<string | undefined>> {
    const { resctrl, threads } = this.#options
    // The pass reports a resctrl that is gone, when it tries to create a group.
    const names = await resctrl.listControlGroups().catch((): string[] => [])
    const homes = new Map<number, string>()
    for (const name of names)
      for (const thread of await resctrl.listThreads(join(resctrl.root, name)).catch(() => []))
        homes.set(thread, name)
    return async ({ containers }) => {
      for (const { rdtClass = '', cgroupsPath } of containers) {
        if (names.includes(rdtClass)) return rdtClass
        const own = homes.size > 0 ? await threads.listThreads(cgroupsPath).catch(() => []) : []
        const home = own.map((thread) => homes.get(thread)).find(Boolean)
        if (home) return home
      }
      return undefined
    }
  }

  /** Removes the groups of a pod that has left the store. If a removal fails, `resync` tries it again. */
  release(pod: PodRecord): Promise<void> {
    return this.withPodLock(pod.uid, async () => {
      for (const controlGroup of pod.groups.keys()) await this.#remove(pod.uid, controlGroup)
    })
  }

  /**
   * Compares the store with resctrl: adopts the groups of live pods, records groups that are gone, and
   * removes groups that have no pod. Returns how many it removed.
   */
  async resync(): Promise<number> {
    const { store, resctrl } = this.#options
    const expected = [...store.pods.values()].flatMap((pod) =>
      [...pod.groups].map(([controlGroup, group]) => ({ pod, controlGroup, group })),
    )
    const found = await resctrl.listGroups()
    const paths = new Set(found.map(({ path }) => path))
    for (const { pod, controlGroup, group } of expected) {
      if (paths.has(group.path)) continue
      await this.withPodLock(pod.uid, () => {
        if (pod.groups.get(controlGroup) === group) store.loseGroup(pod, controlGroup)
        return Promise.resolve()
      })
    }
    let removed = 0
    for (const { podUid, controlGroup } of found) {
      if (podUid === undefined || store.pods.get(podUid)?.groups.has(controlGroup)) continue
      await this.withPodLock(podUid, async () => {
        const pod = store.pods.get(podUid)
        if (!pod) removed += Number(await this.#remove(podUid, controlGroup))
        // The listing may be stale by now. Creating a group that exists leaves its counters alone.
        else await this.#create(pod, controlGroup).catch((error: unknown) => this.report(pod, error))
      })
    }
    return removed
  }

  /** Logs a failure once, however often it repeats. */
  report(subject: PodRecord | ContainerRecord, error: unknown): void {
    const kind = error instanceof ResctrlError || error instanceof OutOfRmids ? error.kind : 'Io'
    const message = messageOf(error)
    if (subject.problem?.message === message) return
    subject.problem = { kind, message }
    this.logProblem(subject)
  }

  /** Once, since the cause is the same for every pod. */
  reportUnknownPriority(error: unknown): void {
    if (!this.#hasReportedPriority)
      this.#options.log.warn(`Cannot learn a pod's priority, so it counts as 0: ${messageOf(error)}`)
    this.#hasReportedPriority = true
  }

  logProblem(subject: PodRecord | ContainerRecord): void {
    const [pod, container] = 'uid' in subject ? [subject] : [subject.pod, subject.id]
    const fields = { namespace: pod?.latest.namespace, pod: pod?.latest.name, uid: pod?.uid, container }
    this.#options.log.warn(fields, subject.problem?.message ?? '')
  }

  async #hasExited({ cgroupsPath }: ContainerRecord, pod: PodRecord): Promise<boolean> {
    const { threads } = this.#options
    return (
      (await (threads.hasExited?.(cgroupsPath) ?? threads.hasVanished(cgroupsPath))) ||
      threads.hasVanished(pod.latest.cgroupParent)
    )
  }

  async #create(pod: PodRecord, controlGroup: string): Promise<GroupRecord> {
    const group = pod.groups.get(controlGroup) ?? {
      path: await this.#options.resctrl.createGroup(pod.uid, controlGroup),
      used: false,
    }
    pod.groups.set(controlGroup, group)
    pod.problem = undefined
    return group
  }

  async #remove(uid: string, controlGroup: string): Promise<boolean> {
    try {
      await this.#options.resctrl.removeGroup(uid, controlGroup)
      return true
    } catch (error) {
      this.#options.log.warn({ uid }, messageOf(error))
      return false
    }
  }

  async #members(pod: PodRecord): Promise<Set<number>> {
    const members = new Set<number>()
    for (const group of pod.groups.values()) {
      for (const thread of await this.#options.resctrl.listThreads(group.path)) {
        members.add(thread)
        group.used = true
      }
    }
    return members
  }

  async #move(
    pod: PodRecord,
    { rdtClass = '' }: ContainerRecord,
    threads: number[],
    pass: Pass,
  ): Promise<void> {
    const { resctrl } = this.#options
    const [first = ''] = pod.groups.keys()
    const likely = (await this.#isControlGroup(rdtClass)) ? rdtClass : first
    const refused = new Set(await this.#assign(pod, likely, threads, pass))
    if (refused.size === 0) return
    // Any program can put threads in a control group without telling the runtime, so ask the kernel.
    for (const controlGroup of [...(await resctrl.listControlGroups()), '']) {
      if (controlGroup === likely) continue
      const inside = await resctrl.listThreads(join(resctrl.root, controlGroup))
      const here = inside.filter((thread) => refused.delete(thread))
      if (here.length > 0) await this.#assign(pod, controlGroup, here, pass)
    }
  }

  async #assign(pod: PodRecord, controlGroup: string, threads: number[], pass: Pass): Promise<number[]> {
    const { store, resctrl } = this.#options
    if (!store.hasPod(pod)) return []
    const group = pod.groups.get(controlGroup) ?? (await this.#addGroup(pod, controlGroup, pass))
    try {
      const refused = await resctrl.assignThreads(group.path, threads)
      group.used ||= refused.length < threads.length
      return refused
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ENODEV')) store.loseGroup(pod, controlGroup)
      throw error
    }
  }

  /** Adds a group in another control group, and removes the pod's unused groups to free their RMIDs. */
  async #addGroup(pod: PodRecord, controlGroup: string, pass: Pass): Promise<GroupRecord> {
    const unused = [...pod.groups].filter(([, group]) => !group.used)
    pod.preferredControlGroup = controlGroup
    try {
      if (!pass.mayAsk(controlGroup)) throw new OutOfRmids()
      return await this.#create(pod, controlGroup)
    } catch (error) {
      if (error instanceof OutOfRmids) pass.refused.add(controlGroup)
      throw error
    } finally {
      for (const [place] of unused) if (await this.#remove(pod.uid, place)) pod.groups.delete(place)
    }
  }

  async #isControlGroup(name: string): Promise<boolean> {
    return name !== '' && (await this.#options.resctrl.listControlGroups()).includes(name)
  }
}
