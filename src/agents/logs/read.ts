import type { ConnectedClient, ObjectRef } from '../../index.js'
import { sleep, systemClock, UsageError } from '../../observe/index.js'
import { attemptsOf } from '../decide/attempt.js'
import { AgentRun, isFinished, isTemplate } from '../resources/run.js'
import { AttemptReader } from './attempt-reader.js'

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
 * A run's logs, across its steps and attempts: from each pod that still has its log, and otherwise the tail that the
 * controller has kept. A notice says what is missing. With `follow` it goes on until the run has finished.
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
      const reader = readers.get(job) ?? new AttemptReader(client, run, attempt, follow)
      readers.set(job, reader)
      yield* reader.read(run)
    }
    if (isLast) break
    await sleep(systemClock, pollMs)
  }
  yield { type: 'status', run: last }
}

const nameOf = (ref: ObjectRef): string =>
  typeof ref === 'string' ? ref : 'metadata' in ref ? ref.metadata.name : ref.name
