import { createHash } from 'node:crypto'
import { canonicalJson } from '../../kube/json-text.js'
import { qualified } from '../resources/fields.js'
import type { AgentRun } from '../resources/run.js'
import { storedLabelValue, storedName } from './earlier-releases.js'

export const containerName = 'agent-runner'
export const cloneContainer = 'git-clone'
export const jobNameLabel = 'job-name'
/** Matches the children of every run. */
export const childSelector = qualified('agent-run')
/** Keeps a pod until its result has been recorded. */
export const podFinalizer = qualified('result')
/** A pod's run, whose name may be too long for a label. */
export const runAnnotation = qualified('agent-run')
/** The resourceVersion that each Secret of a pod had before its Job was made, as JSON. */
export const secretVersionsAnnotation = qualified('secret-versions')

/** Such as `review-job`. */
export const childName = (run: AgentRun, ...parts: (string | undefined)[]): string =>
  storedName([run.metadata.name, ...parts].filter(Boolean).join('-'))

export const labelValue = (text: string): string => storedLabelValue(text)

/** Labels under the API's group. Those with no value are left out. */
export const labelsFor = (values: Record<string, string | undefined>): Record<string, string> =>
  Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) => (value ? [[qualified(name), labelValue(value)]] : [])),
  )

/** SHA-256 of JSON with sorted keys. */
export const fingerprint = (value: unknown): string =>
  createHash('sha256').update(canonicalJson(value)).digest('hex')

/** The ConfigMap whose owner holds the run's idempotency key, if it has one. */
export const claimName = ({ spec }: AgentRun): string | undefined =>
  spec.idempotencyKey
    ? `agentrun-key-${fingerprint([spec.agentRef.name, spec.idempotencyKey]).slice(0, 40)}`
    : undefined
