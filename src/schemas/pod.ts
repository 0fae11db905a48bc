import { z } from 'zod'
import type { PodSecurityContext, PodTemplateSpec, Volume } from '../kube/kinds.js'
import { freeForm } from '../resource/annotations.js'
import { container } from './container.js'
import { affinity, toleration } from './scheduling.js'
import { count, flag, quantity, text, textMap } from './values.js'

const files = {
  items: z.array(z.looseObject({ key: z.string(), path: z.string(), mode: count })).optional(),
  defaultMode: count,
  optional: flag,
}

/**
 * A volume of a pod, from any source.
 *
 * @example
 * z.object({ volumes: z.array(volume).default([]) })
 */
export const volume: z.ZodType<Volume> = z.looseObject({
  name: z.string().min(1),
  configMap: z.looseObject({ name: text, ...files }).optional(),
  secret: z.looseObject({ secretName: text, ...files }).optional(),
  emptyDir: z.looseObject({ medium: text, sizeLimit: quantity.optional() }).optional(),
  hostPath: z.looseObject({ path: z.string(), type: text }).optional(),
  persistentVolumeClaim: z.looseObject({ claimName: z.string(), readOnly: flag }).optional(),
})

/**
 * The template of a workload's pods.
 *
 * @example
 * z.object({ template: podTemplateSpec })
 */
export const podTemplateSpec: z.ZodType<PodTemplateSpec> = z.looseObject({
  metadata: z.looseObject({ name: text, labels: textMap, annotations: textMap }).optional(),
  spec: z
    .looseObject({
      containers: z.array(container),
      initContainers: z.array(container).optional(),
      volumes: z.array(volume).optional(),
      restartPolicy: z.enum(['Always', 'OnFailure', 'Never']).optional(),
      serviceAccountName: text,
      imagePullSecrets: z.array(z.looseObject({ name: text })).optional(),
      nodeSelector: textMap,
      affinity: affinity.optional(),
      tolerations: z.array(toleration).optional(),
      priorityClassName: text,
      terminationGracePeriodSeconds: z.int().optional(),
      securityContext: freeForm<PodSecurityContext>().optional(),
    })
    .optional(),
})
