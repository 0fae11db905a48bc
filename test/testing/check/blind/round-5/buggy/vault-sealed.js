// Keeps a role's present credentials from a vault in a Secret, and looks again every five minutes.
// Bug: a failed login ends the pass with no retry, so after the vault was sealed for a moment the Secret is never refreshed.
// After: https://github.com/hashicorp/vault-secrets-operator/issues/123
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const DynamicSecret = defineResource({
  group: 'vault.example.com',
  version: 'v1',
  kind: 'DynamicSecret',
  rules: [shortName],
  spec: z.object({ role: z.string().regex(/^[a-z]{1,20}$/) }),
})
export const apply = [
  {
    apiVersion: 'vault.example.com/v1',
    kind: 'DynamicSecret',
    metadata: { name: 'db' },
    spec: { role: 'reader' },
  },
]
export function setup() {
  const vault = {
    async login() {
      return 'session'
    },
    async credentials(session, role) {
      return `password-of-${role}`
    },
  }
  return { vault, state: () => ({}) }
}
export const controllers = ({ fakes, repaired }) =>
  defineController(DynamicSecret, {
    owns: [Secret],
    resync: 0,
    async reconcile({ metadata: { name }, spec }, ctx) {
      let session
      try {
        session = await fakes.vault.login()
      } catch (error) {
        if (!repaired) return { failed: 'no client for the vault' }
        throw error
      }
      await ctx.apply(Secret, {
        metadata: { name },
        data: { password: btoa(await fakes.vault.credentials(session, spec.role)) },
      })
      return { requeueAfter: '5m' }
    },
  })
