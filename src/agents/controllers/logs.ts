import { classifyError, type Context } from '../../index.js'
import type { Pod } from '../../kube/kinds.js'
import { messageOf } from '../../observe/index.js'
import type { Attempt } from '../decide/attempt.js'
import { hasAgentStarted, terminationOf } from '../decide/pod-result.js'
import { needsLogForReport, splitLog } from '../decide/report.js'
import type { GivenSecrets, NoMask } from '../logs/given-secrets.js'
import { Masker } from '../logs/masking.js'
import { readPodLog } from '../logs/pod-log.js'
import { storeLog } from '../logs/stored.js'
import { tailOf } from '../logs/tail.js'
import type { AgentRun } from '../resources/run.js'
import type { Settings } from '../settings.js'

type Ctx = Context<AgentRun>

const mostPods = 5
const mostTries = 3

/** Keeps the logs of an attempt's last pods. Returns those that hold a report, by the name of the pod. */
export async function keepLogs(
  run: AgentRun,
  attempt: Attempt,
  pods: readonly Pod[],
  secrets: GivenSecrets,
  ctx: Ctx,
  { logTailBytes }: Settings,
): Promise<Map<string, string>> {
  const withReports = new Map<string, string>()
  for (const pod of pods.filter(hasAgentStarted).slice(-mostPods)) {
    const { name, creationTimestamp } = pod.metadata
    const hasReport = needsLogForReport(terminationOf(pod)?.message)
    if (logTailBytes === 0 && !hasReport) continue
    const log = await orGiveUp(ctx, () => readPodLog(ctx.client, pod))
    if (log && hasReport) withReports.set(name, log.text)
    if (!log || logTailBytes === 0) continue
    const masker = await secrets.maskFor(ctx.client, pod)
    const tail = keptOf(splitLog(log.text).printed, logTailBytes, masker)
    const notices = log.gap ? [log.gap, ...tail.notices] : tail.notices
    const kept = { pod: name, podCreatedAt: creationTimestamp, log: tail.log, notices }
    if (log.text) await orGiveUp(ctx, () => storeLog(ctx.client, run, attempt, kept))
  }
  return withReports
}

const keptOf = (printed: string, bytes: number, masker: Masker | NoMask) =>
  masker instanceof Masker
    ? tailOf(printed, bytes, masker)
    : {
        log: '',
        notices: [
          `The log of ${Buffer.byteLength(printed)} bytes was not kept, since it could not be masked: ${masker.because}.`,
        ],
      }

/** A log is worth a few tries. But a lost node, a full quota or a missing permission must not hold up the result. */
async function orGiveUp<T>(ctx: Ctx, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work()
  } catch (error) {
    const errorClass = classifyError(error)
    if (errorClass === 'Transient') throw error
    const message = `The log could not be kept: ${messageOf(error)}`
    // eslint-disable-next-line preserve-caught-error -- with its cause, a full quota would park the run for good
    if (errorClass !== 'Terminal' && ctx.attempt < mostTries) throw new Error(message)
    ctx.event('LogNotKept', message, { type: 'Warning' })
    return undefined
  }
}
