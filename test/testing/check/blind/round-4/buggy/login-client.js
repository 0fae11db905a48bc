// Keeps a client in a single sign-on service, which leaves alone any setting that a request omits. Bug: empty values
// are dropped from the request, false among them, so an option cannot be switched off.
// After: https://github.com/epam/edp-keycloak-operator/issues/56
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const host = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]+([.-][a-z0-9]+)*$/)
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const LoginClient = defineResource({
  group: 'sso.example.com',
  version: 'v1',
  kind: 'LoginClient',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ host, enabled: z.boolean().default(true), browserFlow: z.boolean().default(true) }),
})

export const apply = [
  {
    apiVersion: 'sso.example.com/v1',
    kind: 'LoginClient',
    metadata: { name: 'portal' },
    spec: { host: 'portal.example.com', enabled: true, browserFlow: true },
  },
]

export function setup() {
  const clients = new Map()
  const sso = {
    async get(key) {
      return structuredClone(clients.get(key))
    },
    async upsert(key, settings) {
      clients.set(key, { enabled: true, browserFlow: true, ...clients.get(key), ...settings })
    },
    async delete(key) {
      clients.delete(key)
    },
  }
  return { sso, state: () => structuredClone(Object.fromEntries(clients)) }
}

export const controllers = ({ fakes: { sso }, repaired }) =>
  defineController(LoginClient, {
    finalizer: {
      name: 'sso.example.com/client',
      async cleanup(client, ctx) {
        if (!ctx.dryRun) await sso.delete(keyOf(client))
      },
    },
    async reconcile(client, ctx) {
      if (ctx.dryRun) return
      const settings = Object.entries(client.spec).filter(([, value]) =>
        repaired ? value !== undefined : value,
      )
      const stored = await sso.get(keyOf(client))
      if (settings.some(([field, value]) => stored?.[field] !== value))
        await sso.upsert(keyOf(client), Object.fromEntries(settings))
      return { requeueAfter: '10m' }
    },
  })
