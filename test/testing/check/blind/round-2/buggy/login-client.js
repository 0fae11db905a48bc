// Registers a client with a login server. It knows the client only by the id in its status, so if that id is lost after the creation, every later try is refused as a duplicate.
// After: https://github.com/crossplane-contrib/provider-keycloak/issues/259
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const LoginClient = defineResource({
  group: 'sso.example.com',
  version: 'v1',
  kind: 'LoginClient',
  spec: z.object({
    redirectPath: z
      .string()
      .max(100)
      .regex(/^\/[a-z0-9/-]*$/),
    public: z.boolean().default(false),
  }),
  status: z.object({ id: z.string() }),
})

export const apply = [
  {
    apiVersion: 'sso.example.com/v1',
    kind: 'LoginClient',
    metadata: { name: 'wiki' },
    spec: { redirectPath: '/callback' },
  },
]

export function setup() {
  const clients = new Map()
  let serial = 0
  const find = (name) => [...clients].find(([, client]) => client.name === name)?.[0]
  const sso = {
    async find(name) {
      return find(name)
    },
    async create(name, settings) {
      if (find(name)) throw new Error(`409: the name ${name} is taken`)
      clients.set(`c-${++serial}`, { name, ...settings })
      return `c-${serial}`
    },
    async update(id, settings) {
      if (!clients.has(id)) throw new Error(`404: no client ${id}`)
      Object.assign(clients.get(id), settings)
    },
    async remove(id) {
      clients.delete(id)
    },
  }
  return {
    sso,
    state: () => Object.fromEntries([...clients.values()].map(({ name, ...settings }) => [name, settings])),
  }
}

export const controllers = ({ fakes: { sso }, repaired }) =>
  defineController(LoginClient, {
    finalizer: {
      name: 'sso.example.com/remove',
      async cleanup(client) {
        const id = await sso.find(idOf(client))
        if (id) await sso.remove(id)
      },
    },
    async reconcile(client, ctx) {
      let id = repaired ? await sso.find(idOf(client)) : client.status?.id
      if (id) await sso.update(id, client.spec)
      else id = await sso.create(idOf(client), client.spec)
      if (id !== client.status?.id) await ctx.saveStatus({ id })
    },
  })
