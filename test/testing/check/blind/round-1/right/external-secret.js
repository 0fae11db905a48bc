// Copies a value from a vault into a Secret. Right: under the refresh policy OnChange it reads the vault only when the spec
// changes or the copy is missing or altered, so a newer vault value is deliberately not picked up. If the key has gone from the
// vault, the last copy is retained and the object says that it is waiting.
// After: https://github.com/external-secrets/external-secrets/pull/900
import { createHash } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const decode = (secret, key) => Buffer.from(secret?.data?.[key] ?? '', 'base64').toString()
const ExternalSecret = defineResource({
  group: 'secrets.example.com',
  version: 'v1',
  kind: 'ExternalSecret',
  rules: [shortName],
  spec: z.object({ key: label, refreshPolicy: z.enum(['Periodic', 'OnChange']).default('Periodic') }),
})
const SEAL = 'secrets.example.com/seal'
const sealOf = (spec, value) =>
  createHash('sha256').update(`${spec.key}\n${spec.refreshPolicy}\n${value}`).digest('hex')

export const apply = [
  {
    apiVersion: 'secrets.example.com/v1',
    kind: 'ExternalSecret',
    metadata: { name: 'database' },
    spec: { key: 'database' },
  },
  {
    apiVersion: 'secrets.example.com/v1',
    kind: 'ExternalSecret',
    metadata: { name: 'licence' },
    spec: { key: 'licence', refreshPolicy: 'OnChange' },
  },
]
export function setup() {
  const values = new Map([
    ['database', 'sample-one'],
    ['licence', 'sample-two'],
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
  defineController(ExternalSecret, {
    owns: [Secret],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const copy = await ctx.child(Secret, name)
      const intact = copy?.metadata.annotations?.[SEAL] === sealOf(spec, decode(copy, 'value'))
      const value =
        spec.refreshPolicy === 'OnChange' && intact ? decode(copy, 'value') : await vault.read(spec.key)
      if (value === undefined)
        return {
          waiting: { reason: 'KeyMissing', message: `the vault has no key ${spec.key}` },
          requeueAfter: '5m',
        }
      await ctx.apply(Secret, {
        metadata: { name, annotations: { [SEAL]: sealOf(spec, value) } },
        stringData: { value },
      })
      if (spec.refreshPolicy === 'Periodic') return { requeueAfter: '5m' }
    },
  })
