import type { Standing } from '../resource/conditions.js'
import { reconciling, sentence, stalled } from './standings.js'

const quotaExceeded = 'QuotaExceeded'

/** The cause in a controller's report that the server refused a pod. The pod's name, which is new at each try, is left out. */
export function refusalIn(report: string): Standing {
  const cause = report.replace(
    /^.*?\bpods "[^"]*" is forbidden: |^(\(combined .*?\): )?(Error creating: )?/s,
    '',
  )
  const isQuota = /\b(exceeded quota|status unknown for quota):/.test(cause)
  return reconciling(isQuota ? quotaExceeded : 'FailedCreate', sentence('a pod is refused', cause))
}

/** Adds the cause to the standing of a workload that is not ready. A full quota is a wait, however long it lasts. */
export function withCause(standing: Standing, cause: Standing | undefined): Standing {
  if (!cause) return standing
  const message = sentence(standing.message, cause.message)
  const isOnlyLate = standing.reason === 'ProgressDeadlineExceeded' && cause.reason === quotaExceeded
  return standing.state === 'Stalled' && !isOnlyLate
    ? stalled(standing.reason, message)
    : reconciling(cause.reason, message)
}
