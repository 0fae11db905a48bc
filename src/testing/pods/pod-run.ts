import { hasReason } from '../../failure/api-error.js'
import { backoffDelay } from '../../failure/backoff.js'
import { classifyError } from '../../failure/classify.js'
import type { Client } from '../../kube/client-types.js'
import type { Kind, KubeObject, Manifest } from '../../kube/kind.js'
import { Pod } from '../../kube/kinds.js'
import { containersOf, imagesOf } from '../../workloads/images.js'
import { hasPodEnded } from '../../workloads/pods.js'
import { sleep, systemClock } from '../../observe/index.js'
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

const timestamp = () => new Date().toISOString().replace(/\.\d+/, '')

/** The scheduler's and the kubelet's work for one pod. Its writes go out one after another. */
export class PodRun {
  readonly #startedAt = timestamp()
  #writes: Promise<unknown> = Promise.resolve()
  #outcome: FinalOutcome = {}
  #status: PodStatus | undefined
  #removing = false
  #unsent = 0
  #pod: Pod
  readonly #restarts = new Map<string, number>()

  constructor(
    pod: Pod,
    private readonly client: Client,
    private readonly signal: AbortSignal,
  ) {
    this.#pod = pod
  }

  /** As it was when it was made, or when it last got a new image. */
  get pod(): Pod {
    return this.#pod
  }

  get isWriting(): boolean {
    return this.#unsent > 0
  }

  /** Resolves to whether the pod is now on this node. It may have been bound to another node, or deleted. */
  async bind(node: string): Promise<boolean> {
    const { name, namespace, uid } = this.pod.metadata
    const binding = { metadata: { name, namespace, uid }, target: { name: node } }
    const bound = await this.#write(() =>
      this.client.create(Binding, binding).catch(async (error: unknown) => {
        if (!hasReason(error, 'Conflict')) throw error
        return (await this.client.get(Pod, this.pod))?.spec?.nodeName === node
      }),
    )
    return Boolean(bound)
  }

  async runScript(script: PodScript): Promise<void> {
    this.#enforceDeadline()
    await this.#play(script)
  }

  /** A kubelet starts a container again when its image changes. The script then decides anew. */
  async follow(pod: Pod, script: PodScript): Promise<void> {
    if (hasPodEnded({ status: this.#status })) return
    const changed = containersOf({ status: this.#status }).filter(
      ({ name }) => imagesOf(pod).get(name) !== imagesOf(this.#pod).get(name),
    )
    if (changed.length === 0) return
    for (const { name, containerID, restartCount } of changed)
      if (containerID) this.#restarts.set(name, restartCount + 1)
    this.#pod = pod
    await this.#play(script)
  }

  async #play(script: PodScript): Promise<void> {
    const { pod } = this
    const defaultOutcome: PodOutcome = { ends: pod.spec?.restartPolicy === 'Always' ? 'never' : 'exit' }
    const outcome = script(pod) ?? defaultOutcome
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

  /** Terminates a pod that is being deleted, and then removes it, as a kubelet does. */
  async remove(): Promise<void> {
    if (this.#removing) return
    this.#removing = true
    await this.#report({ log: this.#outcome.log, waiting: this.#outcome.waiting, ends: 'deletion' })
    await this.#write(() => this.client.delete(Pod, this.pod, { gracePeriodSeconds: 0 }))
  }

  log(container: string): string | undefined {
    const { initContainerStatuses = [], containerStatuses = [] } = this.#status ?? {}
    const status = [...initContainerStatuses, ...containerStatuses].find(({ name }) => name === container)
    const hasRun = status && (!status.state?.waiting || status.restartCount > 0)
    return hasRun ? (outcomeFor(this.pod, this.#outcome, container).log ?? '') : undefined
  }

  /** In real time, as a kubelet does. */
  #enforceDeadline(): void {
    const seconds = this.pod.spec?.activeDeadlineSeconds
    if (!seconds) return
    sleep(systemClock, seconds * 1000, { signal: this.signal })
      .then(() => this.#report({ log: this.#outcome.log, waiting: this.#outcome.waiting, ends: 'deadline' }))
      .catch(() => {})
  }

  #report(outcome: FinalOutcome): Promise<unknown> {
    if (hasPodEnded({ status: this.#status })) return this.#writes
    const status = statusOf(
      this.pod,
      outcome,
      { startedAt: this.#startedAt, now: timestamp() },
      this.#restarts,
    )
    this.#outcome = outcome
    this.#status = status
    const patch = { metadata: { uid: this.pod.metadata.uid }, status }
    return this.#write(() =>
      this.client.patch(Pod, this.pod, patch, { subresource: 'status', strategic: true }),
    )
  }

  #write(send: () => Promise<unknown>): Promise<unknown> {
    const written = this.#writes.then(async () => {
      for (let failures = 1; ; failures++) {
        try {
          return await send()
        } catch (error) {
          if (classifyError(error) !== 'Transient') {
            if (await this.#isGone()) return
            throw error
          }
        }
        // A test may stop the API server for a while.
        await sleep(systemClock, backoffDelay({ baseMs: 100, maxMs: 1000 }, failures), {
          signal: this.signal,
        })
      }
    })
    this.#unsent++
    this.#writes = written.catch(() => {}).then(() => this.#unsent--)
    return written
  }

  async #isGone(): Promise<boolean> {
    return (await this.client.get(Pod, this.pod))?.metadata.uid !== this.pod.metadata.uid
  }
}
