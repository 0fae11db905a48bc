import { z } from 'zod'
import { defineResource, freeForm, type ObjectOf } from '../../index.js'
import {
  absolutePath,
  api,
  count,
  implementation,
  objectName,
  reference,
  resources,
  rule,
  systemPrompt,
  systemPromptRef,
  text,
  time,
} from './fields.js'

const status = z.object({ updatedAt: time.optional() })

/**
 * Who does the work: a provider, a system prompt, and what its runs may use.
 *
 * @example
 * await client.apply(Agent, {
 *   metadata: { name: 'reviewer' },
 *   spec: { providerRef: { name: 'shell' }, defaults: { systemPrompt: 'Be brief.' } },
 * })
 */
export const Agent = defineResource({
  ...api,
  kind: 'Agent',
  description: 'Who does the work: a provider, a system prompt, and what its runs may use.',
  printerColumns: [{ name: 'Provider', jsonPath: '.spec.providerRef.name' }],
  spec: z.object({
    providerRef: reference,
    config: freeForm().optional().describe('Anything, for templates to read as agent.config.'),
    env: z
      .array(z.object({ name: text, value: z.string() }))
      .optional()
      .describe("Set in the container, over the provider's envTemplate."),
    defaults: z
      .object({
        systemPrompt: systemPrompt.optional(),
        systemPromptRef: systemPromptRef.optional(),
        timeoutSeconds: count.optional().describe('For a job, or a step that gives none. 0 means no limit.'),
        retryLimit: count.optional().describe("The default of a step's retries and a job's backoffLimit."),
      })
      .meta({
        rules: [
          rule(
            '!(has(self.systemPrompt) && has(self.systemPromptRef))',
            'Set systemPrompt or systemPromptRef, not both.',
          ),
        ],
      })
      .optional(),
    maxConcurrentRuns: count
      .optional()
      .describe("How many of its runs may be running at once. Default: the controller's setting."),
    security: z
      .object({
        allowedSecrets: z
          .array(z.string())
          .optional()
          .describe("The Secrets that a run may name. '*' allows all. Default: none."),
        allowedServiceAccounts: z
          .array(z.string())
          .optional()
          .describe(
            "The service accounts that a run may name. '*' allows all. Default: only the one that it would get anyway.",
          ),
        allowPrivileged: z
          .boolean()
          .optional()
          .describe('Lets a run ask for a privileged container or more capabilities.'),
        allowedImplementationSourceProviders: z.array(z.string()).optional().describe('Default: all.'),
      })
      .optional()
      .describe('What its runs may choose. What the provider or the controller sets needs no listing.'),
    memoryRef: reference.optional(),
    vcsRef: reference.optional(),
  }),
  status,
})
export type Agent = ObjectOf<typeof Agent>

/**
 * How an agent is started: the program, with its arguments, environment and files.
 *
 * @example
 * await client.apply(AgentProvider, {
 *   metadata: { name: 'shell' },
 *   spec: { binary: '/bin/echo', argsTemplate: ['{{prompt}}'], workload: { image: 'busybox:1' } },
 * })
 */
export const AgentProvider = defineResource({
  ...api,
  kind: 'AgentProvider',
  description: 'How an agent is started: the program, with its arguments, environment and files.',
  printerColumns: [{ name: 'Binary', jsonPath: '.spec.binary' }],
  spec: z.object({
    binary: z.string(),
    shell: z
      .string()
      .optional()
      .describe(
        'A POSIX shell in the image, to supervise the program. Default: binary, if that is a shell. "" means none.',
      ),
    argsTemplate: z.array(z.string()).optional(),
    envTemplate: z.record(z.string(), z.string()).optional(),
    inputFiles: z.array(z.object({ path: absolutePath, content: z.string() })).optional(),
    secretEnv: z
      .array(z.object({ name: text, secretName: objectName, key: text, optional: z.boolean().optional() }))
      .optional(),
    workload: z
      .object({
        image: z.string().optional(),
        resources: resources.optional(),
        serviceAccountName: objectName.optional(),
        serviceAccountToken: freeForm().optional(),
      })
      .optional()
      .describe('Defaults for its runs.'),
    adapter: freeForm().optional().describe('Handed to the program in agent-runner.json.'),
    outputArtifacts: z
      .array(
        z.object({
          name: text,
          path: z.string().optional(),
          key: z.string().optional(),
          url: z.string().optional(),
        }),
      )
      .optional()
      .describe('Handed to the program in run.json.'),
    health: freeForm().optional(),
  }),
  status,
})
export type AgentProvider = ObjectOf<typeof AgentProvider>

/**
 * A task: the prompt, and the parameters that it needs.
 *
 * @example
 * await client.apply(ImplementationSpec, { metadata: { name: 'review' }, spec: { text: 'Review {{branch}}.' } })
 */
export const ImplementationSpec = defineResource({
  ...api,
  kind: 'ImplementationSpec',
  description: 'A task: the prompt, and the parameters that it needs.',
  printerColumns: [{ name: 'Summary', jsonPath: '.spec.summary' }],
  spec: implementation,
  status,
})
export type ImplementationSpec = ObjectOf<typeof ImplementationSpec>
