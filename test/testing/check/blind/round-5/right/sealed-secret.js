// Unseals a value into a Secret. Right: a value is sealed for one name, and one that cannot be unsealed stalls the object
// and leaves the last good Secret in place on purpose. A Secret that someone else made is never taken over.
// After: https://github.com/bitnami-labs/sealed-secrets
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const SealedSecret = defineResource({
  group: 'sealed.example.com',
  version: 'v1',
  kind: 'SealedSecret',
  rules: [shortName],
  spec: z.object({
    sealed: z
      .string()
      .max(200)
      .regex(/^[a-z0-9-]+:[A-Za-z0-9]+$/),
  }),
})
export const apply = [
  {
    apiVersion: 'sealed.example.com/v1',
    kind: 'SealedSecret',
    metadata: { name: 'login' },
    spec: { sealed: 'login:terces' },
  },
]
export function setup() {
  const keys = {
    async unseal(name, text) {
      const [scope, body] = text.split(':')
      return scope === name ? [...body].reverse().join('') : null
    },
  }
  return { keys, state: () => ({}) }
}
export const controllers = ({ fakes }) =>
  defineController(SealedSecret, {
    owns: [Secret],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const value = await fakes.keys.unseal(name, spec.sealed)
      if (value === null)
        return { failed: { reason: 'WrongScope', message: 'the value was sealed for another name' } }
      await ctx.apply(Secret, { metadata: { name }, data: { value: btoa(value) } })
    },
  })
