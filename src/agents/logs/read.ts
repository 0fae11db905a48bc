import { ApiError, type ConnectedClient, type ObjectRef } from '../../index.js'
import { Pod } from '../../kube/kinds.js'
import { sleep, systemClock, UsageError } from '../../observe/index.js'
import { attemptsOf, isUnderWay, podSelectorOf, type Attempt } from '../decide/attempt.js'
import { containerName } from '../decide/names.js'
import { hasAgentStarted, terminationOf } from '../decide/pod-result.js'
import { reportPrefix } from '../decide/supervisor.js'
import { AgentRun, isFinished, isTemplate } from '../resources/run.js'
import { maskFor } from './masking.js'
import { readStoredLog } from './stored.js'

/** What {@link readRunLogs} gives, in order. */
export type RunLogEvent =
  /** The run as it was last read. It comes first, last, and whenever its message has changed. */
  | { type: 'status'; run: AgentRun }
  /** The lines that follow are of this Job. */
  | { type: 'attempt'; job: string; step?: string; number: number }
  | { type: 'line'; text: string }
  /** Something about the log that is not part of it. */
  | { type: 'notice'; text: string }

const pollMs = 500

/**
 * A run's logs, across its steps and attempts: from the pod while an attempt is under way, and otherwise the tail that
 * the controller has kept. With `follow` it goes on until the run has finished.
 *
 * @example
 * for await (const event of readRunLogs(client, 'summarise', { follow: true }))
 *   if (event.type === 'line') console.log(event.text)
 */
export async function* readRunLogs(
  client: ConnectedClient,
  ref: ObjectRef,
  { follow = false }: { follow?: boolean } = {},
): AsyncGenerator<RunLogEvent, void> {
  const readers = new Map<string, AttemptReader>()
  let last: AgentRun | undefined
  for (;;) {
    const run = await client.get(AgentRun, ref)
    if (!run || (last && last.metadata.uid !== run.metadata.uid))
      throw new UsageError(
        last
          ? 'The run has been deleted.'
          : `There is no AgentRun ${nameOf(ref)}. Check its name and namespace.`,
      )
    const isLast = !follow || isFinished(run) || isTemplate(run)
    if (!isLast && run.status?.message !== last?.status?.message) yield { type: 'status', run }
    last = run
    for (const attempt of attemptsOf(run)) {
      const { jobName: job, step, number } = attempt
      if (!readers.has(job)) yield { type: 'attempt', job, step: step?.name, number }
      const reader = readers.get(job) ?? new AttemptReader(client, attempt, follow)
      readers.set(job, reader)
      yield* reader.read(run)
    }
    if (isLast) break
    await sleep(systemClock, pollMs)
  }
  yield { type: 'status', run: last }
}

/** Remembers what it has given of one attempt, so that each `read` gives only what is new. */
class AttemptReader {
  /** By pod name. `Infinity` once that pod's log is complete. */
  readonly #linesGiven = new Map<string, number>()
  #isDone = false

  constructor(
    private readonly client: ConnectedClient,
    private readonly attempt: Attempt,
    private readonly follow: boolean,
  ) {}

  async *read(run: AgentRun): AsyncGenerator<RunLogEvent> {
    if (this.#isDone) return
    this.#isDone = !isUnderWay(run, this.attempt)
    const stored =
      this.#isDone && this.#linesGiven.size === 0 && (await readStoredLog(this.client, run, this.attempt))
    if (stored) return yield* linesOf(stored).map((text) => ({ type: 'line', text }) as const)

    const selector = podSelectorOf(run, this.attempt.jobName)
    const pods = await this.client.list(Pod, { namespace: run.metadata.namespace, selector })
    pods.sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp))
    for (const pod of pods.filter(hasAgentStarted)) yield* this.#readPod(pod)
    if (this.#isDone && this.#linesGiven.size === 0)
      yield { type: 'notice', text: 'This attempt printed nothing, or its log was lost with its pod.' }
  }

  async *#readPod(pod: Pod): AsyncGenerator<RunLogEvent> {
    const { name } = pod.metadata
    const given = this.#linesGiven.get(name)
    if (given === Infinity) return
    const mask = await maskFor(this.client, pod)
    if (!mask && given === undefined)
      yield {
        type: 'notice',
        text: 'A Secret of this pod cannot be read with your permissions, so its log is not masked.',
      }
    let count = 0
    try {
      const options = { container: containerName }
      const lines = this.follow
        ? this.client.followLogs(pod, options)
        : linesOf(await this.client.logs(pod, options))
      for await (const line of lines)
        if (++count > (given ?? 0) && !line.startsWith(reportPrefix))
          yield { type: 'line', text: mask?.(line) ?? line }
      if (terminationOf(pod)) count = Infinity
    } catch (error) {
      // The pod may have just gone, or the stream broken. The next read goes on from here.
      if (!(error instanceof ApiError) || error.code === 403) throw error
    }
    if (count > 0) this.#linesGiven.set(name, Math.max(count, given ?? 0))
  }
}

const nameOf = (ref: ObjectRef): string =>
  typeof ref === 'string' ? ref : 'metadata' in ref ? ref.metadata.name : ref.name

const linesOf = (log: string): string[] => (log ? log.replace(/\n$/, '').split('\n') : [])
