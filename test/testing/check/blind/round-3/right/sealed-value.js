// Unseals a value into a Secret. By design, a value that cannot be unsealed leaves the Secret as it is, and a Secret of someone else is never taken over.
// After: https://github.com/bitnami/sealed-secrets/issues/603
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const SealedValue = defineResource({
  group: 'sealed-value.example.com',
  version: 'v1',
  kind: 'SealedValue',
  rules,
  spec: z.object({ sealed: z.string().min(1).max(4096) }),
})

export const apply = [
  {
    apiVersion: 'sealed-value.example.com/v1',
    kind: 'SealedValue',
    metadata: { name: 'api' },
    spec: { sealed: 'v1:2retnuh' },
  },
]
const unseal = (text) => (/^v1:[ -~]+$/.test(text) ? [...text.slice(3)].reverse().join('') : undefined) // stands in for decryption
export const controllers = () =>
  defineController(SealedValue, {
    owns: [Secret],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const value = unseal(spec.sealed)
      if (value === undefined)
        return { failed: { reason: 'CannotUnseal', message: 'no key opens this value' } }
      if (!(await ctx.claim(Secret, { metadata: { name }, data: { value: btoa(value) } })))
        return { waiting: `for the name ${name} to be free` }
    },
  })
