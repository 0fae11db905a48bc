import { defineKind, type ObjectOf } from '../../index.js'

// Only the fields that the validator reads. `evenkeel import` would give all of them.

interface Condition {
  type: string
  status: string
  reason?: string
  message?: string
}

export interface Step {
  name?: string
  container?: string
  terminated?: { exitCode: number; reason?: string; containerID?: string }
}

const tekton = { group: 'tekton.dev', version: 'v1' }

export const PipelineRun = defineKind<{
  spec: Record<string, unknown>
  status?: {
    conditions?: Condition[]
    completionTime?: string
    results?: { name: string; value: unknown }[]
    childReferences?: { name?: string }[]
  }
}>({ ...tekton, kind: 'PipelineRun' })
export type PipelineRun = ObjectOf<typeof PipelineRun>

export const TaskRun = defineKind<{
  status?: { conditions?: Condition[]; podName?: string; steps?: Step[] }
}>({ ...tekton, kind: 'TaskRun' })
export type TaskRun = ObjectOf<typeof TaskRun>

/** The one condition by which Tekton says how a run is going. */
export const succeededOf = (run: PipelineRun | TaskRun | undefined): Condition | undefined =>
  run?.status?.conditions?.find(({ type }) => type === 'Succeeded')

export const hasFinished = (run: PipelineRun): boolean =>
  (succeededOf(run)?.status ?? 'Unknown') !== 'Unknown'
