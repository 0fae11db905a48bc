import { ApiError, type ConnectedClient } from '../../index.js'
import { Pod } from '../../kube/kinds.js'
import { isUnderWay, podSelectorOf, type Attempt } from '../decide/attempt.js'
import { containerName } from '../decide/names.js'
import { hasAgentStarted, terminationOf } from '../decide/pod-result.js'
import { splitLog } from '../decide/report.js'
import type { AgentRun } from '../resources/run.js'
import { FollowedLog, inBursts } from './followed-log.js'
import { GivenSecrets } from './given-secrets.js'
import { Masker } from './masking.js'
import { gapAtStart, linesOf, readPodLog } from './pod-log.js'
import { readLogConfigMap, readStoredLogs, type KeptLog } from './stored.js'

type LogEvent = { type: 'line' | 'notice'; text: string }

const line = (text: string): LogEvent => ({ type: 'line', text })
const notice = (text: string): LogEvent => ({ type: 'notice', text })

/** Remembers what it has given of one attempt, so that each `read` gives only what is new. */
export class AttemptReader {
  readonly #secrets: GivenSecrets
  /** By the name of the pod, as are the next two. */
  readonly #followed = new Map<string, FollowedLog>()
  readonly #complete = new Set<string>()
  readonly #withheld = new Set<string>()
  #isDone = false

  constructor(
    private readonly client: ConnectedClient,
    { metadata }: AgentRun,
    private readonly attempt: Attempt,
    private readonly follow: boolean,
  ) {
    this.#secrets = new GivenSecrets(metadata.namespace)
  }

  async *read(run: AgentRun): AsyncGenerator<LogEvent, void> {
    if (this.#isDone) return
    this.#isDone = !isUnderWay(run, this.attempt)
    const stored = this.#isDone
      ? await readStoredLogs(this.client, run, this.attempt)
      : new Map<string, KeptLog>()
    const pods = await this.#podsOf(run)
    const times = new Map([
      ...[...stored.values()].map(({ pod, podCreatedAt }) => [pod, podCreatedAt] as const),
      ...pods.map(({ metadata }) => [metadata.name, metadata.creationTimestamp] as const),
    ])
    for (const [name] of [...times].sort(([, a], [, b]) => a.localeCompare(b))) {
      const [pod, kept] = [pods.find(({ metadata }) => metadata.name === name), stored.get(name)]
      if (pod && !this.#complete.has(name) && !this.#withheld.has(name)) yield* this.#readPod(pod, kept)
      if (kept && !this.#complete.has(name)) yield* this.#readKept(kept)
    }
    const hasFollowed = [...this.#followed.values()].some(({ hasLines }) => hasLines)
    if (!this.#isDone || hasFollowed || stored.size + this.#complete.size > 0) return
    const log = await readLogConfigMap(this.client, run, this.attempt)
    if (log) yield* linesOf(log).map(line)
    else if (this.#withheld.size === 0)
      yield notice('This attempt printed nothing, or its log was lost with its pod.')
  }

  async #podsOf(run: AgentRun): Promise<Pod[]> {
    const selector = podSelectorOf(run, this.attempt.jobName)
    const pods = await this.client
      .list(Pod, { namespace: run.metadata.namespace, selector })
      .catch((error: unknown) => this.#passOver(error) ?? [])
    return pods.filter(hasAgentStarted)
  }

  async *#readPod(pod: Pod, kept: KeptLog | undefined): AsyncGenerator<LogEvent, void> {
    const { name } = pod.metadata
    try {
      if (this.follow && (this.#followed.has(name) || !terminationOf(pod))) return yield* this.#followPod(pod)
      const log = await readPodLog(this.client, pod)
      if (!log || (kept && !log.text)) return
      const masker = yield* this.#maskerFor(pod)
      if (!masker) return
      if (log.gap) yield notice(log.gap)
      for (const text of linesOf(masker.mask(splitLog(log.text).printed))) yield line(text)
      this.#complete.add(name)
    } catch (error) {
      this.#passOver(error)
    }
  }

  async *#followPod(pod: Pod): AsyncGenerator<LogEvent, void> {
    const { name } = pod.metadata
    const log = this.#followed.get(name) ?? new FollowedLog()
    const gap = this.#followed.has(name) ? undefined : await gapAtStart(this.client, pod)
    if (gap) yield notice(gap)
    this.#followed.set(name, log)
    let masker = yield* this.#maskerFor(pod)
    if (!masker) return
    const stop = new AbortController()
    const stream = this.client.followLogs(pod, { container: containerName, signal: stop.signal })
    try {
      for await (const burst of inBursts(log.newOf(stream))) {
        masker = yield* this.#maskerFor(pod)
        if (!masker) return
        yield* log.add(burst, masker).map(line)
      }
    } finally {
      stop.abort()
    }
    if (!log.hasEnded && !(log.isWhole && terminationOf(pod))) return
    yield* log.flush(masker).map(line)
    this.#complete.add(name)
  }

  async *#maskerFor(pod: Pod): AsyncGenerator<LogEvent, Masker | undefined> {
    const masker = await this.#secrets.maskFor(this.client, pod)
    if (masker instanceof Masker) return masker
    this.#withheld.add(pod.metadata.name)
    yield notice(
      `The log is not shown from pod ${pod.metadata.name}, since it cannot be masked: ${masker.because}. ` +
        'What the controller keeps is shown once the attempt has ended, and kubectl logs shows all of it unmasked.',
    )
    return undefined
  }

  *#readKept({ pod, log, notices }: KeptLog): Generator<LogEvent> {
    const rest = this.#followed.get(pod)?.restOf(linesOf(log))
    if (!rest) yield* notices.map(notice)
    for (const text of rest ?? linesOf(log)) yield line(text)
  }

  /** The pod may have just gone, or its node. The next read goes on from here, or takes what was kept. */
  #passOver(error: unknown): undefined {
    if (!(error instanceof ApiError) || (error.code === 403 && !this.#isDone)) throw error
  }
}
