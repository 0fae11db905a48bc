import type { KubeObject } from '../kube/kind.js'
import type { Standing } from '../resource/conditions.js'

/** A condition as any kind may have it. */
export interface AnyCondition {
  type: string
  status: string
  reason?: string
  message?: string
  observedGeneration?: number
  lastTransitionTime?: string
}

export interface HasConditions {
  status?: { conditions?: AnyCondition[] }
}

export const conditionOf = ({ status }: HasConditions, type: string): AnyCondition | undefined =>
  status?.conditions?.find((condition: AnyCondition | null) => condition?.type === type)

export function trueCondition(object: HasConditions, type: string): AnyCondition | undefined {
  const condition = conditionOf(object, type)
  return condition?.status === 'True' ? condition : undefined
}

const standing =
  (state: Standing['state']) =>
  (reason: string, message = ''): Standing => ({ state, reason, message })

export const ready = standing('Ready')
export const reconciling = standing('Reconciling')
export const stalled = standing('Stalled')

export const notObserved = reconciling('NotObserved', 'its controller has not seen this generation yet')

export const sentence = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(': ')

/** Some controllers write the generation as text, and a few write a hash there. */
export const isBehind = (observed: unknown, { metadata: { generation } }: KubeObject): boolean =>
  generation !== undefined && /^-?\d+$/.test(String(observed)) && Number(observed) !== generation
