import { once } from 'node:events'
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
    const tryBatch = async (plans: unknown): Promise<Batch> => {
      worker.postMessage(plans)
      const [batch] = (await once(worker, 'message')) as [Batch]
      return batch
    }
    // One that cannot start, as when the user's code refuses to run in a thread, leaves the work to the others.
    const ready = once(worker, 'message').then(
      () => tryBatch,
      () => undefined,
    )
    return { ready, stop: () => worker.terminate() }
  })
