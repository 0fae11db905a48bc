import { availableParallelism } from 'node:os'
import { Worker } from 'node:worker_threads'
import type { Batch, Thread } from '../../testing/check/schedule-search.js'
import type { Flags } from './flags.js'

/** What a thread needs to set up the same check. */
export interface ThreadData {
  modules: string[]
  flags: Flags
}

/** One for each core but the one that is searching already. */
export const startThreads = (modules: string[], flags: Flags): Thread[] =>
  Array.from({ length: (flags.concurrency ?? availableParallelism()) - 1 }, () => {
    const workerData: ThreadData = { modules, flags }
    const worker = new Worker(new URL('thread.js', import.meta.url), { workerData })
    let hasEnded = false
    let answer: (batch?: Batch) => void = () => {}
    worker.on('message', (batch: Batch) => answer(batch))
    // An exit follows each error. If the user's code is at fault, the first thread meets the same error.
    worker.on('error', () => {}).on('exit', () => ((hasEnded = true), answer()))
    const nextAnswer = () =>
      new Promise<Batch | undefined>((resolve) => (hasEnded ? resolve(undefined) : (answer = resolve)))
    const tryBatch = (plans: unknown) => (worker.postMessage(plans), nextAnswer())
    // One that cannot start, as when the user's code refuses to run in a thread, leaves the work to the others.
    const ready = nextAnswer().then(() => (hasEnded ? undefined : tryBatch))
    return { ready, stop: () => worker.terminate() }
  })
