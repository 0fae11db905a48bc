// Publishes a host name in a shared zone, with a mark of its owner. By design the first claim wins; a later one waits, and never changes or removes the winner's record.
// After: https://github.com/adyanth/cloudflare-operator/issues/2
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
const Hostname = defineResource({
  group: 'owned-hostname.example.com',
  version: 'v1',
  kind: 'Hostname',
  rules,
  spec: z.object({ host: label, tunnel: label }),
})

export const apply = [
  {
    apiVersion: 'owned-hostname.example.com/v1',
    kind: 'Hostname',
    metadata: { name: 'shop' },
    spec: { host: 'shop', tunnel: 'edge' },
  },
]
export function setup() {
  const zone = new Map()
  const dns = {
    async claim(host, owner, tunnel) {
      if ((zone.get(host)?.owner ?? owner) !== owner) return false
      zone.set(host, { owner, tunnel })
      return true
    },
    async release(owner, except) {
      for (const [host, record] of zone) if (record.owner === owner && host !== except) zone.delete(host)
    },
  }
  return { dns, state: () => structuredClone(Object.fromEntries(zone)) }
}
export const controllers = ({ fakes: { dns } }) =>
  defineController(Hostname, {
    resync: '5m',
    finalizer: { name: 'owned-hostname.example.com/record', cleanup: (o) => dns.release(key(o)) },
    async reconcile(o) {
      await dns.release(key(o), o.spec.host) // first, so that two objects can swap names
      if (!(await dns.claim(o.spec.host, key(o), o.spec.tunnel)))
        return { waiting: `for ${o.spec.host} to be free`, requeueAfter: '30s' }
    },
  })
