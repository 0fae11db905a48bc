import { z } from 'zod'
import { dnsLabelPattern } from '../../workloads/index.js'
import { gitSource } from '../../git/index.js'
import { freeForm } from '../../index.js'
import type { Affinity } from '../../kube/kinds.js'

const text = z.string().optional()
const flag = z.boolean().optional()
const name = z.string().min(1)
const duration = z.string().regex(/^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$/)
const quantity = z.union([z.int(), z.string()])
const quantities = z.record(z.string(), quantity).optional()
const resources = z.object({ limits: quantities, requests: quantities }).optional()

const source = z.object({
  path: z
    .string()
    .max(1024)
    .regex(/\.ipynb$/)
    .describe('The notebook, from the root of the repository.'),
  git: gitSource,
})

const keyRef = z.object({ name, key: name, optional: flag }).optional()
const objectRef = z.object({ name, optional: flag }).optional()
const variable = z.object({
  name,
  // kubectl reads a bare `yes` or `8080` as a boolean or a number, so a string type would refuse them.
  value: z.unknown().optional(),
  valueFrom: z.object({ secretKeyRef: keyRef, configMapKeyRef: keyRef }).optional(),
})

const projection = {
  items: z.array(z.object({ key: name, path: name, mode: z.int().optional() })).optional(),
  defaultMode: z.int().optional(),
  optional: flag,
}
const volume = z
  .object({
    name: z.string().max(63).regex(dnsLabelPattern),
    persistentVolumeClaim: z.object({ claimName: name, readOnly: flag }).optional(),
    configMap: z.object({ name, ...projection }).optional(),
    secret: z.object({ secretName: name, ...projection }).optional(),
    emptyDir: z.object({ medium: text, sizeLimit: quantity.optional() }).optional(),
  })
  .meta({
    rules: [
      {
        rule: '[has(self.persistentVolumeClaim), has(self.configMap), has(self.secret), has(self.emptyDir)].exists_one(x, x)',
        message: 'needs exactly one of persistentVolumeClaim, configMap, secret and emptyDir',
      },
    ],
  })
const volumeMount = z.object({ name, mountPath: z.string().regex(/^\//), subPath: text, readOnly: flag })

const toleration = z.object({
  key: text,
  operator: z.enum(['Equal', 'Exists']).default('Equal'),
  value: text,
  effect: text,
  tolerationSeconds: z.int().optional(),
})

const buildConfig = z.object({
  enabled: z.boolean().default(false),
  strategy: z.enum(['tekton', 's2i', 'kaniko', 'shipwright', 'custom']).default('tekton'),
  baseImage: name.default('quay.io/jupyter/minimal-notebook:latest'),
  dockerfile: z
    .string()
    .regex(/^[a-zA-Z0-9._/-]+$/)
    .optional(),
  preferDockerfile: z
    .boolean()
    .default(false)
    .describe('Uses a root Dockerfile even if there are requirements.'),
  requirementsFile: text,
  requirementsSources: z.array(name).optional().describe('Where to look for requirements, in order.'),
  autoGenerateRequirements: z
    .boolean()
    .default(true)
    .describe('Looks for requirements.txt in the usual places.'),
  fallbackStrategy: z.enum(['warn', 'fail', 'auto']).default('warn'),
  strategyConfig: z.record(z.string(), z.string()).optional().describe('Takes registry and registrySecret.'),
  timeout: duration.default('15m'),
  resources: resources.describe(
    'For the step that builds. Default: the CPU and memory of podConfig.resources.',
  ),
})

const podConfig = z.object({
  containerImage: name.describe('It needs python3. A built image takes its place.'),
  serviceAccountName: z.string().default('default'),
  resources,
  env: z.array(variable).optional(),
  envFrom: z.array(z.object({ secretRef: objectRef, configMapRef: objectRef })).optional(),
  credentials: z.array(name).optional().describe('Secrets whose keys become environment variables.'),
  volumes: z
    .array(volume)
    .max(100)
    .meta({ listMapKeys: ['name'] })
    .optional(),
  volumeMounts: z
    .array(volumeMount)
    .meta({ listMapKeys: ['mountPath'] })
    .optional(),
  tolerations: z.array(toleration).optional(),
  nodeSelector: z.record(z.string(), z.string()).optional(),
  affinity: freeForm<Affinity>().optional(),
  securityContext: z
    .object({
      runAsUser: z.int().min(1).optional(),
      runAsGroup: z.int().min(0).optional(),
      fsGroup: z.int().min(0).optional(),
    })
    .optional(),
  buildConfig: buildConfig.optional(),
})

export const comparisonConfig = z.object({
  strategy: z.enum(['exact', 'normalized']).default('normalized'),
  floatingPointTolerance: z
    .string()
    .regex(/^([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?$/, 'must be a number such as 0.001')
    .optional()
    .describe('By how much two decimal numbers may differ. Default: by 1 part in 100,000.'),
  ignoreTimestamps: z.boolean().default(true),
  ignoreExecutionCount: z.boolean().default(true),
  customTimestampPatterns: z.array(name.max(500)).max(100).default([]),
  ignoreOutputTypes: z.array(name.max(200)).max(100).default([]),
})

const validationConfig = z.object({
  kernel: text.describe('Runs under this kernel, whichever the notebook names.'),
  level: z.enum(['learning', 'development', 'staging', 'production']).optional(),
  cellTimeout: duration.optional(),
  allowErrors: flag.describe('Lets every cell raise.'),
  strictMode: flag.describe(
    'Fails on stderr, on warnings, if a raises-exception cell does not raise, and if the golden copy has no output to compare.',
  ),
  failOnStderr: flag,
  failOnWarnings: flag,
  detectSilentFailures: flag,
  requireExplicitExitCodes: flag,
  checkOutputTypes: flag,
  verifyAssertions: flag,
  expectedOutputs: z.array(z.looseObject({ cell: z.int() })).optional(),
})

export const spec = z.object({
  notebook: source,
  goldenNotebook: source.optional().describe('A notebook whose saved outputs the run must match.'),
  timeout: duration.default('30m').describe('For each attempt to run the notebook.'),
  parameters: freeForm().optional().describe('Variables to set after the cell that is tagged parameters.'),
  output: z
    .object({
      claimName: name,
      path: name.max(1024).optional().describe('From the root of the claim. Default: <job name>.ipynb.'),
    })
    .optional()
    .describe("A volume claim for the executed notebook. Default: it is kept in the pod's log."),
  ttlSecondsAfterFinished: z.int().min(0).optional().describe('Deletes the job this long after it finishes.'),
  podConfig,
  comparisonConfig: comparisonConfig.optional(),
  validationConfig: validationConfig.optional(),
  modelValidation: z
    .looseObject({ enabled: z.boolean().default(true) })
    .optional()
    .describe('Not supported. A job that enables it fails.'),
})

export type Spec = z.output<typeof spec>
export type Source = z.output<typeof source>
export type BuildConfig = z.output<typeof buildConfig>
export type ComparisonConfig = z.output<typeof comparisonConfig>
