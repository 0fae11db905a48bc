import { join } from 'node:path'
import { messageOf, type Logger } from '../../observe/index.js'
import { hasCode, OutOfRmids } from '../errors.js'
import type { ThreadSource } from '../kernel/cgroups.js'
import type { Resctrl } from '../kernel/resctrl.js'
import { converge } from './converge.js'
import type { ContainerRecord, GroupRecord, Ledger, PodRecord } from './ledger.js'

export interface GroupsOptions {
  ledger: Ledger
  resctrl: Resctrl
  threads: ThreadSource
  maxReconcilePasses: number
  log: Logger
}

/** Shared by the steps of one retry pass: after a refusal, none of them asks for an RMID. */
export interface Pass {
  refused: boolean
}

/**
 * All that the plugin does to resctrl. Work on one UID runs in turn, so a late mkdir cannot follow its
 * own rmdir. The ledger does not wait its turn, so it is read again after each await.
 */
export class Groups {
  readonly #options: GroupsOptions
  readonly #lastInLine = new Map<string, Promise<unknown>>()

  constructor(options: GroupsOptions) {
    this.#options = options
  }

  /** Runs `work` after all earlier work on this UID, then emits whatever has changed. */
  async inTurn<T>(uid: string, work: () => Promise<T>): Promise<T> {
    const { ledger } = this.#options
    const result = (this.#lastInLine.get(uid) ?? Promise.resolve()).then(work).finally(() => {
      const pod = ledger.pods.get(uid)
      if (pod) ledger.publish(pod)
    })
    const over = result.catch(() => {})
    this.#lastInLine.set(uid, over)
    await over
    if (this.#lastInLine.get(uid) === over) this.#lastInLine.delete(uid)
    return result
  }

  /** Gives the pod a group if it has none. Call it in turn. */
  async ensure(pod: PodRecord): Promise<void> {
    try {
      if (pod.groups.size > 0 || !this.#options.ledger.hasPod(pod)) return
      await this.#create(pod, (await this.#isControlGroup(pod.home)) ? pod.home : '')
    } finally {
      pod.tried = true
    }
  }

  /** Moves a container's threads into its pod's groups. Returns false if it has none. Call it in turn. */
  async reconcile(container: ContainerRecord, pass: Pass = { refused: false }): Promise<boolean> {
    const { ledger, threads, maxReconcilePasses } = this.#options
    const { pod } = container
    if (!pod || pod.groups.size === 0 || !ledger.hasContainer(container)) return true
    const outcome = await converge(
      {
        listThreads: () => threads.listThreads(container.cgroupsPath),
        listMembers: () => this.#members(pod),
        move: (outside) =>
          this.#move(pod, container, outside, pass).catch((error: unknown) => {
            ledger.mark(container, 'Partial')
            throw error
          }),
      },
      maxReconcilePasses,
    )
    if (outcome !== 'NoThreads') ledger.mark(container, outcome)
    container.problem = undefined
    return outcome !== 'NoThreads'
  }

  /** Removes the groups of a pod that has left the ledger. One that will not go is left to `tidy`. */
  release(pod: PodRecord): Promise<void> {
    return this.inTurn(pod.uid, async () => {
      for (const controlGroup of pod.groups.keys()) await this.#remove(pod.uid, controlGroup)
    })
  }

  /**
   * Squares the ledger with resctrl: takes over live pods' groups, notes those that are gone, and
   * removes those of no pod. Returns how many it removed.
   */
  async tidy(): Promise<number> {
    const { ledger, resctrl } = this.#options
    const expected = [...ledger.pods.values()].flatMap((pod) =>
      [...pod.groups].map(([controlGroup, group]) => ({ pod, controlGroup, group })),
    )
    const found = await resctrl.listGroups()
    const paths = new Set(found.map(({ path }) => path))
    for (const { pod, controlGroup, group } of expected) {
      if (paths.has(group.path)) continue
      await this.inTurn(pod.uid, () => {
        if (pod.groups.get(controlGroup) === group) ledger.loseGroup(pod, controlGroup)
        return Promise.resolve()
      })
    }
    let removed = 0
    for (const { podUid, controlGroup } of found) {
      if (podUid === undefined || ledger.pods.get(podUid)?.groups.has(controlGroup)) continue
      await this.inTurn(podUid, async () => {
        const pod = ledger.pods.get(podUid)
        if (!pod) removed += Number(await this.#remove(podUid, controlGroup))
        // The listing may be stale by now. Creating a group that exists leaves its counters alone.
        else await this.#create(pod, controlGroup).catch((error: unknown) => this.report(pod, error))
      })
    }
    return removed
  }

  /** Logs a failure once, however often it repeats. */
  report(subject: PodRecord | ContainerRecord, error: unknown): void {
    const problem = messageOf(error)
    if (subject.problem === problem) return
    subject.problem = problem
    const [pod, container] = 'uid' in subject ? [subject] : [subject.pod, subject.id]
    const fields = { namespace: pod?.latest.namespace, pod: pod?.latest.name, uid: pod?.uid, container }
    this.#options.log.warn(fields, problem)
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
    const { ledger, resctrl } = this.#options
    if (!ledger.hasPod(pod)) return []
    const group = pod.groups.get(controlGroup) ?? (await this.#extend(pod, controlGroup, pass))
    try {
      const refused = await resctrl.assignThreads(group.path, threads)
      group.used ||= refused.length < threads.length
      return refused
    } catch (error) {
      if (hasCode(error, 'ENOENT', 'ENODEV')) ledger.loseGroup(pod, controlGroup)
      throw error
    }
  }

  /** Adds a group in another control group. One that was made in the wrong place gives its RMID back. */
  async #extend(pod: PodRecord, controlGroup: string, pass: Pass): Promise<GroupRecord> {
    const unused = [...pod.groups].filter(([, group]) => !group.used)
    pod.home = controlGroup
    try {
      if (pass.refused) throw new OutOfRmids()
      return await this.#create(pod, controlGroup)
    } catch (error) {
      pass.refused ||= error instanceof OutOfRmids
      throw error
    } finally {
      for (const [place] of unused) if (await this.#remove(pod.uid, place)) pod.groups.delete(place)
    }
  }

  async #isControlGroup(name: string): Promise<boolean> {
    return name !== '' && (await this.#options.resctrl.listControlGroups()).includes(name)
  }
}
