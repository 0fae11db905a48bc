// Copies a value from a vault into a Secret, and reads it again at an interval. It never writes to the vault. If the
// value is not there, it says so and keeps the last copy, so that running applications are not broken.
// After: https://github.com/external-secrets/external-secrets (refreshInterval, and the deletion policy Retain)
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([a-z0-9-]*[a-z0-9])?$/)
const VaultCopy = defineResource({
  group: 'vault.example.com',
  version: 'v1',
  kind: 'VaultCopy',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ key: label, refreshMinutes: z.int().min(1).max(1440).default(15) }),
})

export const apply = [
  {
    apiVersion: 'vault.example.com/v1',
    kind: 'VaultCopy',
    metadata: { name: 'mailer' },
    spec: { key: 'smtp-token', refreshMinutes: 15 },
  },
]

export function setup() {
  const values = new Map([
    ['smtp-token', 'sample-one'],
    ['payment-token', 'sample-two'],
  ])
  return {
    vault: {
      async read(key) {
        return values.get(key)
      },
    },
    state: () => Object.fromEntries(values),
  }
}

export const controllers = ({ fakes: { vault } }) =>
  defineController(VaultCopy, {
    owns: [Secret],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const requeueAfter = spec.refreshMinutes * 60_000
      const value = await vault.read(spec.key)
      if (value === undefined)
        return { waiting: { reason: 'NotInVault', message: `for ${spec.key} in the vault` }, requeueAfter }
      await ctx.apply(Secret, {
        metadata: { name: `${name}-copy` },
        data: { value: Buffer.from(value).toString('base64') },
      })
      return { requeueAfter }
    },
  })
