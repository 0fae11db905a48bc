// Makes a message broker's user and a Secret with its credentials. Bug: cleanup reads the user's name from that Secret, so if
// the Secret goes first, as in a foreground deletion, the object is never released and the user stays.
// After: https://github.com/rabbitmq/messaging-topology-operator/issues/324
import { randomUUID } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const decode = (secret, key) => Buffer.from(secret?.data?.[key] ?? '', 'base64').toString()
const BrokerUser = defineResource({
  group: 'broker.example.com',
  version: 'v1',
  kind: 'BrokerUser',
  rules: [shortName],
  spec: z.object({ role: z.enum(['management', 'monitoring', 'administrator']) }),
})

export const apply = [
  {
    apiVersion: 'broker.example.com/v1',
    kind: 'BrokerUser',
    metadata: { name: 'worker' },
    spec: { role: 'management' },
  },
]
export function setup() {
  const users = new Map()
  const broker = {
    async putUser(name, password, role) {
      users.set(name, { password, role })
    },
    async deleteUser(name) {
      users.delete(name)
    },
  }
  return { broker, state: () => structuredClone(Object.fromEntries(users)) }
}
export const controllers = ({ fakes: { broker }, repaired }) =>
  defineController(BrokerUser, {
    owns: [Secret],
    finalizer: {
      name: 'broker.example.com/user',
      async cleanup(user, ctx) {
        const username = repaired
          ? idOf(user)
          : decode(await ctx.get(Secret, `${user.metadata.name}-credentials`), 'username')
        if (!username) throw new Error('the credentials cannot be read')
        await broker.deleteUser(username)
      },
    },
    async reconcile(user, ctx) {
      const name = `${user.metadata.name}-credentials`
      const password = decode(await ctx.get(Secret, name, { live: true }), 'password') || randomUUID()
      await ctx.apply(Secret, { metadata: { name }, stringData: { username: idOf(user), password } })
      await broker.putUser(idOf(user), password, user.spec.role)
      return { requeueAfter: '10m' }
    },
  })
