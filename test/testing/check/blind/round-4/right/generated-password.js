// Keeps a random password in a Secret. It is replaced only when it is missing or spec.rotation is raised: a new length
// waits for the next rotation, and a password set by hand is kept. Password and rotation are stored in one write.
// After: https://github.com/mittwald/kubernetes-secret-generator (existing values stay until regeneration is asked for)
import { randomBytes } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const Password = defineResource({
  group: 'secrets.example.com',
  version: 'v1',
  kind: 'Password',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    length: z.int().min(16).max(128).default(32),
    rotation: z
      .int()
      .min(0)
      .max(1000000)
      .default(0)
      .meta({ rules: [{ rule: 'self >= oldSelf', message: 'the rotation only rises' }] }),
  }),
})

export const apply = [
  {
    apiVersion: 'secrets.example.com/v1',
    kind: 'Password',
    metadata: { name: 'admin' },
    spec: { length: 32, rotation: 0 },
  },
]
const encode = (text) => Buffer.from(text).toString('base64')

export const controllers = () =>
  defineController(Password, {
    owns: [Secret],
    async reconcile({ metadata, spec }, ctx) {
      const name = `${metadata.name}-password`
      const stored = (await ctx.get(Secret, name, { live: true }))?.data
      const rotation = Buffer.from(stored?.rotation ?? '', 'base64').toString()
      const due = /^\d+$/.test(rotation) && Number(rotation) < spec.rotation
      const password =
        (!due && stored?.password) || encode(randomBytes(64).toString('hex').slice(0, spec.length))
      await ctx.apply(Secret, {
        metadata: { name },
        data: { password, rotation: encode(String(spec.rotation)) },
      })
    },
  })
