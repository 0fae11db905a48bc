import { ApiError, classifyError, type Context } from '../../index.js'
import { ConfigMap, type Pod } from '../../kube/kinds.js'
import { messageOf } from '../../observe/index.js'
import type { Attempt } from '../decide/attempt.js'
import { containerName } from '../decide/names.js'
import { hasAgentStarted, terminationOf } from '../decide/pod-result.js'
import { needsLogForReport, splitLog } from '../decide/report.js'
import { maskFor, type Mask } from '../logs/masking.js'
import { logConfigMap, tailOf, withheldLog } from '../logs/stored.js'
import type { AgentRun } from '../resources/run.js'
import type { Settings } from '../settings.js'

type Ctx = Context<AgentRun>

const mostPods = 5
const mostLines = 10_000
const mostTries = 3

/** The logs of an attempt's last pods, by name. Where no log is kept, only those that hold a report. */
export async function readLogs(
  pods: readonly Pod[],
  ctx: Ctx,
  { logTailBytes }: Settings,
): Promise<Map<string, string>> {
  const logs = new Map<string, string>()
  for (const pod of pods.filter(hasAgentStarted).slice(-mostPods)) {
    if (logTailBytes === 0 && !needsLogForReport(terminationOf(pod)?.message)) continue
    const log = await orGiveUp(ctx, () => readLog(pod, ctx))
    if (log) logs.set(pod.metadata.name, log)
  }
  return logs
}

/** Empty once the kubelet has removed the container, which it may say in place of the log. */
async function readLog(pod: Pod, ctx: Ctx): Promise<string> {
  try {
    const log = await ctx.client.logs(pod, { container: containerName, tailLines: mostLines })
    return log.startsWith('unable to retrieve container logs') ? '' : log
  } catch (error) {
    if (error instanceof ApiError && (error.code === 400 || error.code === 404)) return ''
    throw error
  }
}

/** The mask for what an attempt's pods have said. They all have the same Secrets. */
export const maskOf = async (pods: readonly Pod[], ctx: Ctx): Promise<Mask | undefined> =>
  pods[0] ? maskFor(ctx.client, pods[0]) : String

export async function keepLog(
  run: AgentRun,
  attempt: Attempt,
  logs: ReadonlyMap<string, string>,
  mask: Mask | undefined,
  ctx: Ctx,
  { logTailBytes }: Settings,
): Promise<void> {
  const printed = [...logs.values()].map((log) => splitLog(log).printed).join('[The Job replaced its pod.]\n')
  if (logTailBytes === 0 || !printed) return
  // Masking comes first, since no mask fits half a secret.
  const log = mask ? tailOf(mask(printed), logTailBytes) : withheldLog
  await orGiveUp(ctx, () => ctx.apply(ConfigMap, logConfigMap(run, attempt, log)))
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
