import type { ConditionInput } from '../../index.js'
import type { Job } from '../resources/resource.js'
import type { Cause } from './progress.js'
import { ignoredFields, unsupportedFields } from './spec-checks.js'

const completeCondition = 'ValidationComplete'
const rerunAnnotation = 'mlops.dev/rerun'
/** Names the request that the present run answers. A new status field would be pruned under an older CRD. */
const rerunCondition = 'RerunAccepted'

const storedCondition = ({ status }: Job, wanted: string): ConditionInput | undefined =>
  status?.conditions?.find(({ type }) => type === wanted)

/** Why the job is where it is, as its status says. */
export const storedCause = (job: Job): Cause => ({
  reason: storedCondition(job, completeCondition)?.reason ?? job.status?.phase ?? 'Initializing',
  message: job.status?.message ?? '',
})

function requestedRerun({ metadata }: Job): ConditionInput | undefined {
  const value = metadata.annotations?.[rerunAnnotation]?.slice(0, 1000).toWellFormed()
  return value ? { type: rerunCondition, status: 'True', message: `${rerunAnnotation}=${value}` } : undefined
}

export function wantsRerun(job: Job): boolean {
  const requested = requestedRerun(job)
  return requested !== undefined && requested.message !== storedCondition(job, rerunCondition)?.message
}

/** The validator's own conditions. A run that begins answers any request for a rerun. */
export function conditionsOf(
  job: Job,
  status: ConditionInput['status'],
  { reason, message }: Cause,
  begins = false,
): ConditionInput[] {
  const unused = [...unsupportedFields(job), ...ignoredFields(job)]
  const unsupported: ConditionInput[] = [
    { type: 'UnsupportedFields', status: 'True', message: `Not acted on: ${unused.join(', ')}.` },
  ]
  const rerun = begins ? requestedRerun(job) : storedCondition(job, rerunCondition)
  return [
    { type: completeCondition, status, reason, message },
    ...(unused.length > 0 ? unsupported : []),
    ...(rerun ? [{ type: rerun.type, status: rerun.status, message: rerun.message }] : []),
  ]
}
