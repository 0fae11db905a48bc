// Makes a broker account and a Secret with its login. Bug: the cleanup learns the account's name from the Secret, so when the Secret
// goes first, the object can never be deleted and the account stays.
// After: https://github.com/rabbitmq/messaging-topology-operator/issues/277
import { randomUUID } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const BrokerUser = defineResource({
  group: 'brokeruser.example.com',
  version: 'v1',
  kind: 'BrokerUser',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    role: z.enum(['monitoring', 'management', 'administrator']),
  }),
})
export const apply = [
  {
    apiVersion: 'brokeruser.example.com/v1',
    kind: 'BrokerUser',
    metadata: { name: 'demo' },
    spec: { role: 'monitoring' },
  },
]
export function setup() {
  const held = new Map()
  return {
    broker: {
      async put(id, user) {
        held.set(id, user)
      },
      async remove(id) {
        held.delete(id)
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
async function loginIn(ctx, name) {
  const secret = await ctx.get(Secret, name)
  if (!secret?.data?.username) throw new Error(`the login in ${name} cannot be read`)
  return Buffer.from(secret.data.username, 'base64').toString()
}
export const controllers = ({ fakes, repaired }) =>
  defineController(BrokerUser, {
    owns: [Secret],
    finalizer: {
      name: 'brokeruser.example.com/cleanup',
      async cleanup({ metadata }, ctx) {
        const username = repaired ? `user-${metadata.uid}` : await loginIn(ctx, metadata.name)
        await fakes.broker.remove(username)
      },
    },
    async reconcile({ metadata: { name, uid }, spec }, ctx) {
      const username = `user-${uid}`
      const secret = await ctx.apply(
        Secret,
        { metadata: { name }, stringData: { username, password: randomUUID() } },
        { initial: ['stringData.password'] },
      )
      if (!secret.data?.password) {
        await ctx.deleteChild(Secret, name)
        return { waiting: 'for a new password', requeueAfter: '1s' }
      }
      const password = Buffer.from(secret.data.password, 'base64').toString()
      await fakes.broker.put(username, { password, role: spec.role })
    },
  })
