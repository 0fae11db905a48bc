import { z } from 'zod'
import { dnsLabelPattern } from '../../workloads/index.js'
import { gitSource } from '../../git/index.js'
import { freeForm } from '../../index.js'
import type {
  Affinity,
  PodSecurityContext,
  SecurityContext,
  Toleration,
  TopologySpreadConstraint,
} from '../../kube/kinds.js'
import {
  absolutePath,
  count,
  implementation,
  objectName,
  reference,
  resources,
  rule,
  systemPrompt,
  systemPromptRef,
  text,
} from './fields.js'

export const longestParameter = 2048

const parameters = z.record(z.string(), z.string().max(longestParameter)).meta({
  rules: [
    rule('size(self) <= 100', 'At most 100 parameters are allowed.'),
    rule("!('prompt' in self)", 'The parameter "prompt" is forbidden. Put the prompt in the implementation.'),
  ],
})

const volume = z
  .object({
    type: z.enum(['emptyDir', 'pvc', 'secret']),
    name: z.string().max(63).regex(dnsLabelPattern),
    mountPath: absolutePath,
    readOnly: z.boolean().optional(),
    claimName: objectName.optional(),
    secretName: objectName.optional(),
    medium: z.string().optional(),
    sizeLimit: z.union([z.int(), z.string()]).optional(),
  })
  .meta({
    rules: [
      rule("has(self.claimName) == (self.type == 'pvc')", 'A pvc volume, and no other, needs claimName.'),
      rule(
        "has(self.secretName) == (self.type == 'secret')",
        'A secret volume, and no other, needs secretName.',
      ),
      rule(
        "self.type == 'emptyDir' || !(has(self.medium) || has(self.sizeLimit))",
        'Only an emptyDir volume takes medium and sizeLimit.',
      ),
    ],
  })

const workload = z.object({
  image: z.string().optional(),
  resources: resources.optional(),
  volumes: z.array(volume).max(100).optional(),
})

/** The fields that a run sets and a step may override. */
const task = {
  implementationSpecRef: reference.optional(),
  implementation: z.object({ inline: implementation.optional() }).optional(),
  parameters: parameters.optional(),
  workload: workload.optional(),
}

const step = z.object({
  name: text.max(253),
  ...task,
  retries: count
    .max(100)
    .optional()
    .describe("Attempts after the first. Default: the Agent's retryLimit, or 0."),
  retryBackoffSeconds: count.optional().describe('The pause before each retry. Default: 0.'),
  timeoutSeconds: count.optional().describe("For each attempt. 0 means no limit. Default: the Agent's."),
  outputs: z.array(text.max(253)).max(100).optional().describe('Outputs that the step must report.'),
  loop: freeForm().optional(),
})

export const runtimeConfig = z.looseObject({
  backoffLimit: count.optional().describe('How often one Job replaces a failed pod.'),
  ttlSecondsAfterFinished: count.optional().describe('How long a finished Job is kept. 0 means for ever.'),
  serviceAccount: objectName.optional(),
  serviceAccountName: objectName.optional(),
  resources: resources.optional(),
  nodeSelector: z.record(z.string(), z.string()).optional(),
  tolerations: z.array(freeForm<Toleration>()).optional(),
  affinity: freeForm<Affinity>().optional(),
  topologySpreadConstraints: z.array(freeForm<TopologySpreadConstraint>()).optional(),
  podSecurityContext: freeForm<PodSecurityContext>().optional(),
  securityContext: freeForm<SecurityContext>().optional().describe("The agent's container's."),
  podLabels: z.record(z.string(), z.string()).optional(),
  podAnnotations: z.record(z.string(), z.string()).optional(),
  startTimeoutSeconds: count
    .optional()
    .describe('How long a pod may take to start, apart from waiting for quota. 0 means no limit.'),
  terminationGracePeriodSeconds: count
    .min(1)
    .optional()
    .describe('How long the agent has between SIGTERM and SIGKILL. Default: 30.'),
  priorityClassName: z.string().optional(),
  schedulerName: z.string().optional(),
  imagePullSecrets: z.array(z.unknown()).optional().describe('Each is a name, or { name }.'),
})

const workspace = z.object({
  git: gitSource
    .extend({
      push: text
        .max(255)
        .optional()
        .describe('A branch to push the work to after a success, never by force.'),
      author: z
        .object({ name: text.max(255), email: text.max(255) })
        .optional()
        .describe("Of the commits. Default: the Agent's name."),
    })
    .optional()
    .describe('Checked out at /workspace/repo before the agent starts.'),
  storage: z
    .object({
      size: z.union([z.int(), z.string()]),
      storageClassName: z.string().optional(),
      accessMode: z.enum(['ReadWriteOnce', 'ReadWriteMany']).optional(),
    })
    .optional()
    .describe('A volume claim for /workspace, which lasts as long as the run.'),
})

export const runSpec = z
  .object({
    agentRef: reference,
    ...task,
    runtime: z.object({
      type: z.enum(['job', 'workflow', 'temporal', 'custom']),
      config: runtimeConfig.optional(),
    }),
    workflow: z
      .object({
        // Not a list keyed by name: CEL would then call two orders of the same steps equal.
        steps: z
          .array(step)
          .max(100)
          .meta({
            rules: [rule('self.all(a, self.exists_one(b, a.name == b.name))', 'Step names must be unique.')],
          })
          .optional(),
      })
      .optional(),
    workspace: workspace.optional(),
    resumeFrom: reference
      .optional()
      .describe('A finished run whose successful work and workspace this run takes over.'),
    secrets: z.array(objectName).optional().describe('Secrets whose keys become environment variables.'),
    idempotencyKey: z.string().optional().describe('Of the runs of one Agent with this key, only one runs.'),
    ttlSecondsAfterFinished: count
      .optional()
      .describe('How long the finished run is kept. 0 means for ever.'),
    cancel: z.boolean().optional().describe('Stops the run and keeps its record. It cannot be taken back.'),
    goal: z.object({ objective: z.string(), tokenBudget: z.int().optional() }).optional(),
    memoryRef: reference.optional(),
    vcsRef: reference.optional(),
    vcsPolicy: z.object({ required: z.boolean().optional(), mode: z.string().optional() }).optional(),
    systemPrompt: systemPrompt.optional(),
    systemPromptRef: systemPromptRef.optional(),
  })
  .meta({
    rules: [
      rule(
        'has(self.implementationSpecRef) || (has(self.implementation) && has(self.implementation.inline))',
        'Set implementationSpecRef or implementation.inline.',
      ),
      rule(
        '!has(self.systemPrompt) && !has(self.systemPromptRef)',
        'Only the Agent may set the system prompt, in its spec.defaults.',
      ),
      rule(
        "self.runtime.type != 'workflow' || (has(self.workflow) && has(self.workflow.steps) && size(self.workflow.steps) > 0)",
        'The workflow runtime needs workflow.steps.',
      ),
      rule(
        "!has(self.resumeFrom) || self.runtime.type == 'workflow' || (has(self.workspace) && has(self.workspace.git) && has(self.workspace.git.push))",
        'Only a workflow, or a run that pushes, can resume another.',
      ),
    ],
  })

export type RunSpec = z.output<typeof runSpec>
export type Step = z.output<typeof step>
export type RunVolume = z.output<typeof volume>
