// What the objects that earlier releases stored need from this one.
import type { Job, Pod } from '../../kube/kinds.js'
import { jobFailureOf, jobOutcomeOf } from '../../workloads/index.js'
import { asLabelValue, asName, fit } from '../../workloads/names.js'
import type { Verdict } from '../resources/run-status.js'
import type { AgentRun } from '../resources/run.js'
import { timedOut, verdict } from './verdict.js'

// A run finds its children by name and label. Releases 0.1.0 and 0.2.0 shortened both with this hash, and with
// another one a run that is under way would start a second Job.
const hash = 'sha1'

/** As `fitName`, with the hash that stored names have. */
export const storedName = (text: string): string => fit(text, asName, hash)

/** As `fitLabelValue`, with the hash that stored labels have. */
export const storedLabelValue = (text: string): string => fit(text, asLabelValue, hash)

/**
 * The verdict where only the Job can give one. A Job of release 0.1.0 has the deadline itself, and deletes its pods
 * when that passes. Its pods have no finalizer either, so they may be gone before their result is read.
 */
export function verdictByJob(name: string, job: Job, pods: readonly Pod[]): Verdict | undefined {
  const isPastDeadline = job.status?.conditions?.some(
    ({ reason, status }) => reason === 'DeadlineExceeded' && status === 'True',
  )
  if (isPastDeadline) return timedOut(name, job.spec?.activeDeadlineSeconds)
  if (pods.length > 0 || job.spec?.template.metadata?.finalizers?.length) return undefined
  const failure = jobFailureOf(job)
  if (failure) return verdict('Failed', failure.reason, name, 'failed', failure.message)
  const hasSucceeded = Boolean(job.status?.succeeded) || jobOutcomeOf(job) !== undefined
  return hasSucceeded ? verdict('Succeeded', 'Completed', name, 'succeeded') : undefined
}

/**
 * Whether release 0.1.0 or 0.2.0 accepted the run, when an Agent's empty list still allowed everything. Only the
 * status tells, which the API server drops from a new object, so a new run cannot claim it.
 */
export function isFromBeforeAllowLists({ metadata, status }: AgentRun): boolean {
  // A template can be edited to name any Secret.
  if (status?.phase === 'Template' && metadata.generation !== 1) return false
  return status?.emptyListAllowsAll ?? Boolean(status?.phase ?? status?.createdOnce)
}
