// Programs a router and its backend in a proxy. Bug: a backend is named after the Service alone, so two routes to one Service overwrite each other's settings.
// After: https://github.com/traefik/traefik/issues/11257
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const key = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Route = defineResource({
  group: 'sticky-route.example.com',
  version: 'v1',
  kind: 'Route',
  rules,
  spec: z.object({ service: label, sticky: z.boolean().default(false) }),
})

export const apply = [
  {
    apiVersion: 'sticky-route.example.com/v1',
    kind: 'Route',
    metadata: { name: 'cart' },
    spec: { service: 'shop', sticky: true },
  },
]
export function setup() {
  const [routers, backends] = [{}, {}]
  const sweep = () => {
    for (const b of Object.keys(backends)) if (!Object.values(routers).includes(b)) delete backends[b]
  }
  const proxy = {
    async put(router, backend, settings) {
      routers[router] = backend
      backends[backend] = { ...settings }
      sweep()
    },
    async remove(router) {
      delete routers[router]
      sweep()
    },
  }
  return { proxy, state: () => structuredClone({ routers, backends }) }
}
export const controllers = ({ fakes: { proxy }, repaired }) =>
  defineController(Route, {
    finalizer: { name: 'sticky-route.example.com/router', cleanup: (o) => proxy.remove(key(o)) },
    async reconcile(o) {
      const backend = `${repaired ? key(o) : o.metadata.namespace}/${o.spec.service}`
      await proxy.put(key(o), backend, { service: o.spec.service, sticky: o.spec.sticky })
    },
  })
