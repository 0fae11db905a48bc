import { z } from 'zod'
import type { Container, EnvVar, ResourceRequirements, SecurityContext } from '../kube/kinds.js'
import { freeForm } from '../resource/annotations.js'
import { count, flag, quantity, text, texts } from './values.js'

const quantities = z.record(z.string(), quantity).optional()

/**
 * A container's requests and limits.
 *
 * @example
 * z.object({ resources: resourceRequirements.optional() })
 */
export const resourceRequirements: z.ZodType<ResourceRequirements> = z.looseObject({
  requests: quantities,
  limits: quantities,
  claims: z.array(z.looseObject({ name: z.string(), request: text })).optional(),
})

const keyRef = z.looseObject({ name: text, key: z.string(), optional: flag }).optional()

/**
 * An environment variable, with its value or where to get that.
 *
 * @example
 * z.object({ env: z.array(envVar).default([]) })
 */
export const envVar: z.ZodType<EnvVar> = z.looseObject({
  name: z.string().min(1),
  value: text,
  valueFrom: z
    .looseObject({
      configMapKeyRef: keyRef,
      secretKeyRef: keyRef,
      fieldRef: z.looseObject({ apiVersion: text, fieldPath: z.string() }).optional(),
      resourceFieldRef: z
        .looseObject({ containerName: text, resource: z.string(), divisor: quantity.optional() })
        .optional(),
    })
    .optional(),
})

const portNumber = z.int().min(1).max(65_535)
const port = z.union([z.int(), z.string()])
const source = z.looseObject({ name: text, optional: flag }).optional()

const probe = z
  .looseObject({
    exec: z.looseObject({ command: texts }).optional(),
    httpGet: z.looseObject({ port, path: text, host: text, scheme: text }).optional(),
    tcpSocket: z.looseObject({ port, host: text }).optional(),
    grpc: z.looseObject({ port: portNumber, service: text }).optional(),
    initialDelaySeconds: count,
    periodSeconds: count,
    timeoutSeconds: count,
    successThreshold: count,
    failureThreshold: count,
  })
  .optional()

/**
 * A container of a pod.
 *
 * @example
 * z.object({ sidecars: z.array(container).default([]) })
 */
export const container: z.ZodType<Container> = z.looseObject({
  name: z.string().min(1),
  image: text,
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional(),
  command: texts,
  args: texts,
  workingDir: text,
  env: z.array(envVar).optional(),
  envFrom: z.array(z.looseObject({ prefix: text, configMapRef: source, secretRef: source })).optional(),
  ports: z
    .array(
      z.looseObject({
        name: text,
        containerPort: portNumber,
        protocol: z.enum(['TCP', 'UDP', 'SCTP']).optional(),
        hostPort: count,
        hostIP: text,
      }),
    )
    .optional(),
  resources: resourceRequirements.optional(),
  volumeMounts: z
    .array(z.looseObject({ name: z.string(), mountPath: z.string(), subPath: text, readOnly: flag }))
    .optional(),
  livenessProbe: probe,
  readinessProbe: probe,
  startupProbe: probe,
  securityContext: freeForm<SecurityContext>().optional(),
})
