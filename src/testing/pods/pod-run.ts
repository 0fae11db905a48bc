import { hasReason } from '../../failure/api-error.js'
import { backoffDelay } from '../../failure/backoff.js'
import { classifyError } from '../../failure/classify.js'
import type { Client } from '../../kube/client-types.js'
import type { Kind, KubeObject, Manifest } from '../../kube/kind.js'
import { Pod } from '../../kube/kinds.js'
import { containersOf, imagesOf } from '../../workloads/images.js'
import { hasPodEnded } from '../../workloads/pods.js'
import { secondTime } from '../../kube/time.js'
import { sleep, type Clock, type Random } from '../../observe/clock.js'
import type { PodOutcome } from './outcome.js'
import { checkOutcome, outcomeFor, startsUp, statusOf, type FinalOutcome, type PodStatus } from './status.js'

/**
 * Decides a pod's outcome. If it returns a promise, the pod runs until that resolves. If it returns nothing,
 * the pod exits 0, or keeps running if its `restartPolicy` is `Always`.
 */
export type PodScript = (pod: Pod) => PodOutcome | undefined | Promise<PodOutcome | undefined>

const Binding: Kind<KubeObject, Manifest & { target: { name: string } }> = {
  ...Pod,
  kind: 'Binding',
  plural: 'bindings',
  types: undefined,
  parse: undefined,
}

export interface PodRunOptions {
  client: Client
  clock: Clock
  random: Random
  /** The name of the node. */
  node: string
  /** Default: a script that returns nothing. */
  script?: PodScript
  /** Runs each write, when it likes. Default: at once. */
  later?: (write: () => Promise<void>) => void
  /** How long a running pod takes to stop when it is deleted. It is killed at the end of its grace period. Default: 0. */
  stopsInMs?: (pod: Pod) => number
  signal: AbortSignal
  inBackground: (work: Promise<unknown>) => void
}

/** The scheduler's and the kubelet's work for one pod. Its writes go out one after another. */
export class PodRun {
  readonly #startedAt: string
  #writes: Promise<unknown> = Promise.resolve()
  #outcome: FinalOutcome = {}
  #status: PodStatus | undefined
  #isReady = true
  /** When the pod stops by itself, once it has been told to. */
  #stopsAt: number | undefined
  #isOver = false
  #unsent = 0
  #pod: Pod
  readonly #restarts = new Map<string, number>()
  #cancelDeadline: (() => void) | undefined
  #cancelStop: (() => void) | undefined

  constructor(
    pod: Pod,
    private readonly options: PodRunOptions,
  ) {
    this.#pod = pod
    this.#startedAt = secondTime(options.clock.now())
  }

  /** As it was when it was made, or when it last got a new image. */
  get pod(): Pod {
    return this.#pod
  }

  get isWriting(): boolean {
    return this.#unsent > 0
  }

  get #hasEnded(): boolean {
    return this.#isOver || hasPodEnded({ status: this.#status })
  }

  /** Resolves to whether the pod is now on this node. It may have been bound to another node, or deleted. */
  async bind(): Promise<boolean> {
    const { client, node } = this.options
    const { name, namespace, uid } = this.pod.metadata
    const binding = { metadata: { name, namespace, uid }, target: { name: node } }
    const bound = await this.#write(() =>
      client.create(Binding, binding).catch(async (error: unknown) => {
        if (!hasReason(error, 'Conflict')) throw error
        return (await client.get(Pod, this.pod))?.spec?.nodeName === node
      }),
    )
    return Boolean(bound)
  }

  async start(): Promise<void> {
    const { clock, inBackground } = this.options
    const seconds = this.pod.spec?.activeDeadlineSeconds
    if (seconds && !this.#hasEnded)
      this.#cancelDeadline = clock.after(seconds * 1000, () => inBackground(this.#kill('deadline')))
    await this.#play()
  }

  /** A kubelet starts a container again when its image changes. The script then decides anew. */
  async follow(pod: Pod): Promise<void> {
    if (this.#hasEnded) return
    const changed = containersOf({ status: this.#status }).filter(
      ({ name }) => imagesOf(pod).get(name) !== imagesOf(this.#pod).get(name),
    )
    if (changed.length === 0) return
    for (const { name, containerID, restartCount } of changed)
      if (containerID) this.#restarts.set(name, restartCount + 1)
    this.#pod = pod
    await this.#play()
  }

  async #play(): Promise<void> {
    const { pod } = this
    const defaultOutcome: PodOutcome = { ends: pod.spec?.restartPolicy === 'Always' ? 'never' : 'exit' }
    const outcome = this.options.script?.(pod) ?? defaultOutcome
    const showsRunning = outcome instanceof Promise || (outcome.ends !== 'never' && startsUp(pod, outcome))
    await Promise.all([
      showsRunning && this.#report({ ends: 'never' }),
      outcome instanceof Promise
        ? outcome.then((late) => (pod === this.#pod ? this.end(late ?? defaultOutcome) : undefined))
        : this.end(outcome),
    ])
  }

  async end(outcome: PodOutcome): Promise<void> {
    checkOutcome(this.pod, outcome)
    await this.#report({ log: this.#outcome.log, ...outcome })
  }

  async setReady(ready: boolean): Promise<void> {
    if (ready === this.#isReady) return
    this.#isReady = ready
    if (this.#status?.phase === 'Running') await this.#report(this.#outcome)
  }

  /** Stops a pod that is being deleted, and then removes it, as a kubelet does. A later deletion may leave it less time. */
  terminate(pod: Pod): void {
    if (this.#isOver) return
    const { clock, stopsInMs, inBackground } = this.options
    const isRunning = this.#status?.phase === 'Running'
    const stopsAt = (this.#stopsAt ??= clock.now() + ((isRunning && stopsInMs?.(pod)) || 0))
    const killedAt = Date.parse(pod.metadata.deletionTimestamp ?? '')
    const waitMs = isRunning ? Math.min(stopsAt, killedAt) - clock.now() : 0
    const remove = () => inBackground(this.#remove(stopsInMs && killedAt < stopsAt ? 'kill' : 'deletion'))
    this.#cancelStop?.()
    if (waitMs > 0) this.#cancelStop = clock.after(waitMs, remove)
    else remove()
  }

  /** There is nothing more to report, since the pod or the kubelet is gone. */
  abandon(): void {
    this.#isOver = true
    this.#cancelDeadline?.()
    this.#cancelStop?.()
  }

  log(container: string): string | undefined {
    const status = containersOf({ status: this.#status }).find(({ name }) => name === container)
    const hasRun = status && (!status.state?.waiting || status.restartCount > 0)
    return hasRun ? (outcomeFor(this.pod, this.#outcome, container).log ?? '') : undefined
  }

  async #remove(ends: 'deletion' | 'kill'): Promise<void> {
    const reported = this.#kill(ends)
    this.abandon()
    await Promise.all([
      reported,
      this.#write(() => this.options.client.delete(Pod, this.pod, { gracePeriodSeconds: 0 })),
    ])
  }

  #kill(ends: FinalOutcome['ends']): Promise<unknown> {
    return this.#report({ log: this.#outcome.log, waiting: this.#outcome.waiting, ends })
  }

  #report(outcome: FinalOutcome): Promise<unknown> {
    if (this.#hasEnded) return this.#writes
    const { client, clock } = this.options
    const times = { startedAt: this.#startedAt, now: secondTime(clock.now()) }
    const status = statusOf(this.pod, outcome, times, { restarted: this.#restarts, isReady: this.#isReady })
    this.#outcome = outcome
    this.#status = status
    if (this.#hasEnded) this.#cancelDeadline?.()
    const patch = { metadata: { uid: this.pod.metadata.uid }, status }
    return this.#write(() => client.patch(Pod, this.pod, patch, { subresource: 'status', strategic: true }))
  }

  #write(send: () => Promise<unknown>): Promise<unknown> {
    const { later = (write) => void write() } = this.options
    const written = this.#writes.then(
      () =>
        new Promise((resolve, reject) => later(() => this.#sendUntilAnswered(send).then(resolve, reject))),
    )
    this.#unsent++
    this.#writes = written.catch(() => {}).then(() => this.#unsent--)
    return written
  }

  async #sendUntilAnswered(send: () => Promise<unknown>): Promise<unknown> {
    const { clock, random, signal } = this.options
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted()
      try {
        return await send()
      } catch (error) {
        if (classifyError(error) !== 'Transient') {
          if (await this.#isGone()) return
          throw error
        }
      }
      // A test may stop the API server for a while.
      await sleep(clock, backoffDelay({ baseMs: 100, maxMs: 1000 }, failures, random), {
        signal,
        purpose: 'retry',
      })
    }
  }

  async #isGone(): Promise<boolean> {
    return (await this.options.client.get(Pod, this.pod))?.metadata.uid !== this.pod.metadata.uid
  }
}
