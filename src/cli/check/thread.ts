// Runs in a worker thread, and tries the schedules that it is sent.
import { parentPort, workerData } from 'node:worker_threads'
import { scheduleRunner } from '../../testing/check/schedule-runner.js'
import type { Plan } from '../../testing/check/scenario/plan.js'
import { optionsOf } from './flags.js'
import type { ThreadData } from './threads.js'

const { modules, flags } = workerData as ThreadData
const tryBatch = await scheduleRunner(optionsOf(modules, flags))
parentPort?.on(
  'message',
  (plans: Plan[]) => void tryBatch(plans).then((batch) => parentPort?.postMessage(batch)),
)
parentPort?.postMessage('ready')
