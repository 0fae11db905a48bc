import { hasReason } from '../../failure/api-error.js'
import { backoffDelay } from '../../failure/backoff.js'
import { classifyError } from '../../failure/classify.js'
import type { Client } from '../../kube/client-types.js'
import type { Kind, KubeObject, Manifest } from '../../kube/kind.js'
import { Pod } from '../../kube/kinds.js'
import { sleep, systemClock } from '../../observe/index.js'
import type { PodOutcome } from './outcome.js'
import {
  checkOutcome,
  hasEnded,
  outcomeFor,
  startsUp,
  statusOf,
  type Fate,
  type PodStatus,
} from './status.js'

/**
 * Says what becomes of a pod. Given a promise, the pod runs until that resolves. With no answer it exits 0, or
 * keeps running if its `restartPolicy` is `Always`.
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
  #fate: Fate = {}
  #status: PodStatus | undefined
  #removing = false
  #unsent = 0

  constructor(
    readonly pod: Pod,
    private readonly client: Client,
    private readonly signal: AbortSignal,
  ) {}

  get isWriting(): boolean {
    return this.#unsent > 0
  }

  /** Resolves to whether the pod is now on this node. Another may have been quicker, or the pod deleted. */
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

  async play(script: PodScript): Promise<void> {
    const usual: PodOutcome = { ends: this.pod.spec?.restartPolicy === 'Always' ? 'never' : 'exit' }
    const answer = script(this.pod) ?? usual
    const showsRunning = answer instanceof Promise || (answer.ends !== 'never' && startsUp(this.pod, answer))
    await Promise.all([
      showsRunning && this.#report({ ends: 'never' }),
      answer instanceof Promise ? answer.then((late) => this.end(late ?? usual)) : this.end(answer),
    ])
  }

  async end(outcome: PodOutcome): Promise<void> {
    checkOutcome(this.pod, outcome)
    await this.#report({ log: this.#fate.log, ...outcome })
  }

  /** Stops a pod whose deletion has been asked for, and lets it go. */
  async remove(): Promise<void> {
    if (this.#removing) return
    this.#removing = true
    await this.#report({ log: this.#fate.log, waiting: this.#fate.waiting, ends: 'deletion' })
    await this.#write(() => this.client.delete(Pod, this.pod, { gracePeriodSeconds: 0 }))
  }

  log(container: string): string | undefined {
    const { initContainerStatuses = [], containerStatuses = [] } = this.#status ?? {}
    const status = [...initContainerStatuses, ...containerStatuses].find(({ name }) => name === container)
    const hasRun = status && (!status.state?.waiting || status.restartCount > 0)
    return hasRun ? (outcomeFor(this.pod, this.#fate, container).log ?? '') : undefined
  }

  #report(fate: Fate): Promise<unknown> {
    if (hasEnded(this.#status)) return this.#writes
    const status = statusOf(this.pod, fate, { startedAt: this.#startedAt, now: timestamp() })
    this.#fate = fate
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
        // A test may take the API server away for a while.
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
