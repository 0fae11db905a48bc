import { setMaxListeners } from 'node:events'
import { addressOf, keyOf, type Address, type ObjectRef } from '../../kube/kind.js'
import { Pod } from '../../kube/kinds.js'
import { UsageError } from '../../observe/index.js'
import type { PodOutcome } from './outcome.js'
import { PodRun, type PodRunOptions } from './pod-run.js'

export interface KubeletOptions extends Omit<PodRunOptions, 'signal' | 'inBackground'> {
  /** Which pods to take. Default: all. */
  accepts?: (pod: Pod) => boolean
}

/** The options of `pods/log` that a scripted log obeys. */
export type LogQuery = Partial<Record<'tailLines' | 'limitBytes', string>>

/** A scheduler and a kubelet that follow a script, on any client and clock. Its owner shows it each change of a pod. */
export class Kubelet {
  /** Every pod that it has started, in order, as it was before it started. */
  readonly started: Pod[] = []
  readonly #runs = new Map<string, PodRun>()
  readonly #stopping = new AbortController()
  readonly #thrown: unknown[] = []
  readonly #options: KubeletOptions & PodRunOptions

  constructor(options: KubeletOptions) {
    setMaxListeners(0, this.signal)
    this.#options = { ...options, signal: this.signal, inBackground: (work) => this.inBackground(work) }
  }

  /** Aborts when the kubelet stops. */
  get signal(): AbortSignal {
    return this.#stopping.signal
  }

  /** Keeps the error of this work for `stop`. */
  inBackground(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.signal.aborted || this.#thrown.push(error))
  }

  /** Takes a pod that is new or has changed. */
  observe(pod: Pod): void {
    const { metadata, spec } = pod
    const run = this.#runs.get(keyOf(metadata))
    if (run?.pod.metadata.uid === metadata.uid) {
      if (spec?.nodeName !== this.#options.node) return
      if (metadata.deletionTimestamp) run.terminate(pod)
      else this.inBackground(run.follow(pod))
    } else if (!spec?.nodeName && !spec?.schedulingGates?.length && !metadata.deletionTimestamp) {
      if (this.#options.accepts?.(pod) ?? true) this.inBackground(this.#admit(pod))
    }
  }

  /** Takes a pod that is gone. */
  observeRemoval({ metadata }: Pod): void {
    const run = this.#runs.get(keyOf(metadata))
    if (run?.pod.metadata.uid === metadata.uid) run.abandon()
  }

  /** Whether a write to the pod is queued or in flight. */
  readonly hasPendingWrite = (pod: Pod): boolean => this.#runs.get(keyOf(pod.metadata))?.isWriting ?? false

  /** Ends a pod, unless it has ended, and resolves once its status says so. */
  async end(pod: ObjectRef, outcome: PodOutcome = {}): Promise<void> {
    await this.#runOf(pod).end(outcome)
  }

  /** Makes a running pod's readiness probe fail, or pass again. */
  async setReady(pod: ObjectRef, ready: boolean): Promise<void> {
    await this.#runOf(pod).setReady(ready)
  }

  /** Kills a pod, as a node under memory pressure does. */
  evict(pod: ObjectRef): Promise<void> {
    return this.end(pod, { ends: 'eviction' })
  }

  /** A container's log, or undefined if it has not started. */
  log(pod: Address, container: string, { tailLines, limitBytes }: LogQuery): Buffer | undefined {
    const lines = this.#runs
      .get(keyOf(pod))
      ?.log(container)
      ?.split(/(?<=\n)/)
    const tail = lines?.slice(Math.max(0, lines.length - Number(tailLines ?? Infinity))).join('')
    return tail === undefined ? undefined : Buffer.from(tail).subarray(0, Number(limitBytes ?? Infinity))
  }

  /** Ends its work and its timers. Throws what a script has thrown. */
  stop(): void {
    if (this.signal.aborted) return
    this.#stopping.abort(stopped)
    for (const run of this.#runs.values()) run.abandon()
    if (this.#thrown.length > 0) throw this.#thrown[0]
  }

  async #admit(pod: Pod): Promise<void> {
    const run = new PodRun(pod, this.#options)
    this.#runs.get(keyOf(pod.metadata))?.abandon()
    this.#runs.set(keyOf(pod.metadata), run)
    if (!(await run.bind())) return
    this.started.push(pod)
    await run.start()
  }

  #runOf(pod: ObjectRef): PodRun {
    const key = keyOf(addressOf(Pod, pod, this.#options.client.namespace))
    const run = this.#runs.get(key)
    if (!run || !this.started.some(({ metadata }) => metadata.uid === run.pod.metadata.uid))
      throw new UsageError(`Pod ${key} has not started. Wait until it is in "started".`)
    return run
  }
}

// The default reason would cost a stack trace at each stop.
const stopped = new Error('The scripted kubelet has stopped.')

/** The kubelet's refusal to give the log of a container that has not started. */
export const notStarted = (pod: string, container: string): string =>
  `container "${container}" in pod "${pod}" is waiting to start`
