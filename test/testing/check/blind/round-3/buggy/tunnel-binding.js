// Publishes a DNS record for a tunnel. Bug: records are only removed at deletion, so after a change of host the old one is still served.
// After: https://github.com/adyanth/cloudflare-operator/issues/70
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
const TunnelBinding = defineResource({
  group: 'tunnel-binding.example.com',
  version: 'v1',
  kind: 'TunnelBinding',
  rules,
  spec: z.object({ host: label, tunnel: label }),
})

export const apply = [
  {
    apiVersion: 'tunnel-binding.example.com/v1',
    kind: 'TunnelBinding',
    metadata: { name: 'shop' },
    spec: { host: 'shop', tunnel: 'edge' },
  },
]
export function setup() {
  const records = {}
  const dns = {
    async put(owner, host, tunnel) {
      ;(records[owner] ??= {})[host] = tunnel
    },
    async hosts(owner) {
      return Object.keys(records[owner] ?? {})
    },
    async remove(owner, host) {
      delete records[owner]?.[host]
    },
    async removeAll(owner) {
      delete records[owner]
    },
  }
  return { dns, state: () => structuredClone(records) }
}
export const controllers = ({ fakes: { dns }, repaired }) =>
  defineController(TunnelBinding, {
    finalizer: { name: 'tunnel-binding.example.com/dns', cleanup: (o) => dns.removeAll(key(o)) },
    async reconcile(o) {
      const host = `${o.spec.host}.${o.metadata.name}.${o.metadata.namespace}.example.com`
      await dns.put(key(o), host, o.spec.tunnel)
      if (repaired) for (const old of await dns.hosts(key(o))) if (old !== host) await dns.remove(key(o), old)
    },
  })
