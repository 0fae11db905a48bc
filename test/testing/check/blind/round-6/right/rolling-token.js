// Keeps a short-lived token in a Secret, and replaces it for ever, half-way through its life. The token follows from the clock and
// the object alone, so a restart or a lost Secret gives the same token and the same next renewal.
// After: https://github.com/SlinkyProject/slurm-operator
import { createHmac } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const Token = defineResource({
  group: 'rollingtoken.example.com',
  version: 'v1',
  kind: 'Token',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    user: z
      .string()
      .max(40)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
    lifetimeMinutes: z.int().min(20).max(1440),
  }),
  status: z.object({ expires: z.string().optional() }),
})
export const apply = [
  {
    apiVersion: 'rollingtoken.example.com/v1',
    kind: 'Token',
    metadata: { name: 'demo' },
    spec: { user: 'scheduler', lifetimeMinutes: 60 },
  },
]
export function setup() {
  return {
    signer: {
      async sign(claims) {
        return `${claims}.${createHmac('sha256', 'fake').update(claims).digest('hex')}`
      },
    },
    state: () => ({}),
  }
}
export const controllers = ({ fakes }) =>
  defineController(Token, {
    owns: [Secret],
    async reconcile({ metadata: { name, uid }, spec }, ctx) {
      const half = spec.lifetimeMinutes * 30_000
      const issued = Math.floor(Number(ctx.now()) / half) * half
      const expires = new Date(issued + 2 * half).toISOString()
      const token = await fakes.signer.sign(`${uid}/${spec.user}/${expires}`)
      await ctx.apply(Secret, { metadata: { name }, stringData: { token, expires } })
      return { status: { expires }, requeueAfter: Math.max(issued + half - Number(ctx.now()), 1000) }
    },
  })
