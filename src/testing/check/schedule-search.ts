import { formatDuration } from '../../base/duration.js'
import type { RunResult } from './run/run-scenario.js'
import type { Plan } from './scenario/plan.js'
import type { CheckOptions, Finding } from './scenario/types.js'
import type { Schedules } from './schedules.js'
import type { Trial, Trials } from './trials.js'

export type Progress = NonNullable<CheckOptions['onProgress']>

/** What some schedules came to. It can be sent between threads. */
export interface Batch {
  /** For each schedule, the cause of its finding. */
  causes: (string | undefined)[]
  /** The states that are new to the thread that ran them. */
  states: number[]
}

/** Resolves to `undefined` if its thread has died. */
export type TrySchedules = (plans: Plan[]) => Promise<Batch | undefined>

/** Another thread that has set up the same check. */
export interface Thread {
  /** Resolves to `undefined` if it cannot help. */
  ready: Promise<TrySchedules | undefined>
  stop(): Promise<unknown>
}

export interface ScheduleSearchOptions {
  count: number
  deadline: number
  /** The states reached so far. Other threads add theirs. */
  states: Set<number>
  startThreads: () => Thread[]
  onProgress: Progress
}

const batchSize = 20
// For fewer, a thread would still be starting when the work is done.
const fewestForThreads = 500
const progressEveryMs = 1000

/** A run that lacked a permission goes on and may converge, but it counts too. */
export const findingIn = (trial: Trial | { result: RunResult }): Finding | undefined =>
  'result' in trial ? (trial.result.finding ?? trial.result.denial) : undefined

export async function trySchedules(
  trials: Trials,
  plans: Plan[],
  onError?: () => string,
): Promise<Batch['causes']> {
  const causes: Batch['causes'] = []
  for (const plan of plans) {
    const cause = trials
      .try(plan)
      .then(findingIn)
      .then((finding) => finding?.cause)
    causes.push(await cause.catch(onError))
  }
  return causes
}

/** Resolves to how many schedules ran, and to the first that failed for each cause. It keeps nothing of the others. */
export async function searchSchedules(
  trials: Trials,
  schedules: Schedules,
  { count, deadline, states, startThreads, onProgress }: ScheduleSearchOptions,
): Promise<{ done: number; failed: Plan[] }> {
  const startedAt = performance.now()
  const firstByCause = new Map<string, number>()
  let [taken, done, shownAt] = [0, 0, startedAt]
  /** Where the batches begin whose threads have died. */
  const givenBack: number[] = []

  async function work(tryBatch: TrySchedules): Promise<void> {
    while ((taken < count || givenBack.length > 0) && performance.now() <= deadline) {
      const first = givenBack.pop() ?? taken
      const end = Math.min(count, first + batchSize)
      taken = Math.max(taken, end)
      const batch = await tryBatch(Array.from({ length: end - first }, (_, at) => schedules.draw(first + at)))
      if (!batch) return void givenBack.push(first)
      for (const state of batch.states) states.add(state)
      for (const [at, cause] of batch.causes.entries())
        if (cause) firstByCause.set(cause, Math.min(first + at, firstByCause.get(cause) ?? Infinity))
      done += batch.causes.length
      const now = performance.now()
      if (now - shownAt < progressEveryMs && done < count) continue
      shownAt = now
      const leftMs = Math.min(((now - startedAt) / done) * (count - done), Math.max(0, deadline - now))
      const left = formatDuration(1000 * Math.round(leftMs / 1000))
      onProgress(`Schedule ${done} of ${count}: ${states.size} distinct states, ${left} left`, {
        done,
        total: count,
      })
    }
  }

  const threads = count >= fewestForThreads ? startThreads() : []
  try {
    const tryHere: TrySchedules = async (plans) => ({ causes: await trySchedules(trials, plans), states: [] })
    const here = work(tryHere)
    const elsewhere = threads.map(async ({ ready }) => {
      const tryBatch = await Promise.race([ready, here])
      if (tryBatch) await work(tryBatch)
    })
    await Promise.all([here, ...elsewhere])
    // A thread may have died after this one had run out of work.
    await work(tryHere)
  } finally {
    taken = count
    await Promise.all(threads.map((thread) => thread.stop()))
  }
  return {
    done,
    failed: [...firstByCause.values()].sort((a, b) => a - b).map((each) => schedules.draw(each)),
  }
}
