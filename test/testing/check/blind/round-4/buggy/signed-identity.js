// Keeps a signing authority and a host credential that it has signed. Bug: the credential is issued again only for a new
// host, so when the authority's Secret is deleted and made anew the credential no longer verifies.
// After: https://github.com/strimzi/strimzi-kafka-operator/issues/542
import { createHmac, randomBytes } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const host = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]+([.-][a-z0-9]+)*$/)
const Identity = defineResource({
  group: 'pki.example.com',
  version: 'v1',
  kind: 'Identity',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ host }),
})

export const apply = [
  {
    apiVersion: 'pki.example.com/v1',
    kind: 'Identity',
    metadata: { name: 'broker' },
    spec: { host: 'broker.example.com' },
  },
]

export const controllers = ({ repaired }) =>
  defineController(Identity, {
    owns: [Secret],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const fresh = {
        metadata: { name: `${name}-authority` },
        data: { key: randomBytes(32).toString('base64') },
      }
      const key = (await ctx.apply(Secret, fresh, { initial: true })).data?.key
      if (!key)
        return { failed: `Secret ${name}-authority has no key: restore it, or delete it to get a new one` }
      const issued = (await ctx.child(Secret, `${name}-credential`))?.data
      const host = Buffer.from(spec.host).toString('base64')
      const reuse = !repaired && issued?.host === host && issued.signature
      const signature =
        reuse || createHmac('sha256', Buffer.from(key, 'base64')).update(spec.host).digest('base64')
      await ctx.apply(Secret, { metadata: { name: `${name}-credential` }, data: { host, signature } })
    },
  })
