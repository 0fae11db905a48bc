// Keeps a registration token for runners in a Secret. Tokens last an hour and need no revoking, so by design the Secret changes by itself shortly before each expiry.
// After: https://github.com/actions/actions-runner-controller/issues/39
import { createHash } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const sha = (text) => createHash('sha256').update(text).digest('hex')
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const RunnerToken = defineResource({
  group: 'runner-token.example.com',
  version: 'v1',
  kind: 'RunnerToken',
  rules,
  spec: z.object({ repository: label }),
})

export const apply = [
  {
    apiVersion: 'runner-token.example.com/v1',
    kind: 'RunnerToken',
    metadata: { name: 'ci' },
    spec: { repository: 'shop' },
  },
]
export function setup() {
  const signed = (repository, expiry) => `${expiry}.${sha(`${repository}:${expiry}`)}`
  const forge = {
    async mint(repository, now) {
      return signed(repository, now + 3_600_000)
    },
    async expiryOf(repository, token) {
      const expiry = Number(token.split('.')[0])
      return token === signed(repository, expiry) ? expiry : 0
    },
  }
  return { forge, state: () => ({}) }
}
export const controllers = ({ fakes: { forge } }) =>
  defineController(RunnerToken, {
    owns: [Secret],
    async reconcile({ metadata: { name }, spec: { repository } }, ctx) {
      const renewIn = async (token) => (await forge.expiryOf(repository, token)) - 600_000 - Number(ctx.now())
      let token = atob((await ctx.child(Secret, name))?.data?.token ?? '')
      if ((await renewIn(token)) <= 0) token = await forge.mint(repository, Number(ctx.now()))
      await ctx.apply(Secret, { metadata: { name }, data: { token: btoa(token) } })
      return { requeueAfter: await renewIn(token) }
    },
  })
