// Generates a ConfigMap. With synchronize off it is only a starting point: people's edits stay, and later edits of the rule do not reach it.
// With synchronize on, the rule's keys are enforced. In both cases a missing ConfigMap is made again from the rule as it then stands.
// After: https://kyverno.io/docs/policy-types/cluster-policy/generate/
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const fixed = { rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }
const GenerateRule = defineResource({
  group: 'generate.example.com',
  version: 'v1',
  kind: 'GenerateRule',
  spec: z.object({
    synchronize: z.boolean().meta(fixed),
    logLevel: z.enum(['debug', 'info', 'warn']),
    region: label.optional(),
  }),
})

export const apply = [
  {
    apiVersion: 'generate.example.com/v1',
    kind: 'GenerateRule',
    metadata: { name: 'team-defaults' },
    spec: { synchronize: false, logLevel: 'info' },
  },
  {
    apiVersion: 'generate.example.com/v1',
    kind: 'GenerateRule',
    metadata: { name: 'platform' },
    spec: { synchronize: true, logLevel: 'warn', region: 'north' },
  },
]

export const controllers = () =>
  defineController(GenerateRule, {
    owns: [ConfigMap],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const data = { logLevel: spec.logLevel, ...(spec.region && { region: spec.region }) }
      await ctx.apply(ConfigMap, { metadata: { name }, data }, spec.synchronize ? {} : { initial: true })
    },
  })
