import { z } from 'zod'
import type { Affinity, Toleration } from '../kube/kinds.js'
import { labelSelector, requirement, text, texts } from './values.js'

/**
 * Lets a pod run on a node that has a taint.
 *
 * @example
 * z.object({ tolerations: z.array(toleration).optional() })
 */
export const toleration: z.ZodType<Toleration, Toleration> = z.looseObject({
  key: text,
  operator: text,
  value: text,
  effect: z.enum(['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
  tolerationSeconds: z.int().optional(),
})

const weight = z.int().min(1).max(100)
const requirements = z.array(requirement).optional()
const nodeTerm = z.looseObject({ matchExpressions: requirements, matchFields: requirements })

const podTerm = z.looseObject({
  topologyKey: z.string(),
  labelSelector: labelSelector.optional(),
  namespaceSelector: labelSelector.optional(),
  namespaces: texts,
  matchLabelKeys: texts,
  mismatchLabelKeys: texts,
})

const podAffinity = z
  .looseObject({
    requiredDuringSchedulingIgnoredDuringExecution: z.array(podTerm).optional(),
    preferredDuringSchedulingIgnoredDuringExecution: z
      .array(z.looseObject({ weight, podAffinityTerm: podTerm }))
      .optional(),
  })
  .optional()

/**
 * Which nodes a pod should run on, and which pods it should be near or apart from.
 *
 * @example
 * z.object({ affinity: affinity.optional() })
 */
export const affinity: z.ZodType<Affinity, Affinity> = z.looseObject({
  nodeAffinity: z
    .looseObject({
      requiredDuringSchedulingIgnoredDuringExecution: z
        .looseObject({ nodeSelectorTerms: z.array(nodeTerm) })
        .optional(),
      preferredDuringSchedulingIgnoredDuringExecution: z
        .array(z.looseObject({ weight, preference: nodeTerm }))
        .optional(),
    })
    .optional(),
  podAffinity,
  podAntiAffinity: podAffinity,
})
