// Makes an account in a file server and a Secret with its login. Bug: an account that already exists is left as it is, so once the
// Secret has been made anew, its password does not work.
// After: https://github.com/marmos91/dittofs/issues/1182
import { randomUUID } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const Login = defineResource({
  group: 'servicelogin.example.com',
  version: 'v1',
  kind: 'Login',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    access: z.enum(['read', 'write']),
  }),
})
export const apply = [
  {
    apiVersion: 'servicelogin.example.com/v1',
    kind: 'Login',
    metadata: { name: 'demo' },
    spec: { access: 'read' },
  },
]
export function setup() {
  const held = new Map()
  return {
    server: {
      async create(id, password) {
        if (held.has(id)) return false
        held.set(id, { password })
        return true
      },
      async update(id, fields) {
        Object.assign(held.get(id), fields)
      },
      async remove(id) {
        held.delete(id)
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
export const controllers = ({ fakes, repaired }) =>
  defineController(Login, {
    owns: [Secret],
    finalizer: {
      name: 'servicelogin.example.com/cleanup',
      async cleanup({ metadata }) {
        await fakes.server.remove(metadata.uid)
      },
    },
    async reconcile({ metadata: { name, uid: username }, spec }, ctx) {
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
      const created = await fakes.server.create(username, password)
      if (!created && repaired) await fakes.server.update(username, { password })
      await fakes.server.update(username, { access: spec.access })
    },
  })
