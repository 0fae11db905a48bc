// Publishes a DNS record. Right: each record names its owner, and the provider checks that in the same step as the write.
// The second object to want a host waits, and gets it when the first lets go. Old hosts are found by owner, and not from status.
// After: https://github.com/kubernetes-sigs/external-dns
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const DnsRecord = defineResource({
  group: 'dns.example.com',
  version: 'v1',
  kind: 'DnsRecord',
  rules: [shortName],
  spec: z.object({ host: z.string().regex(/^[a-z]{1,20}\.example\.com$/), address: z.ipv4() }),
})
export const apply = [
  {
    apiVersion: 'dns.example.com/v1',
    kind: 'DnsRecord',
    metadata: { name: 'www' },
    spec: { host: 'www.example.com', address: '192.0.2.10' },
  },
]
export function setup() {
  const zone = {}
  const dns = {
    async put(host, owner, address) {
      if (zone[host] && zone[host].owner !== owner) return false
      zone[host] = { owner, address }
      return true
    },
    async ownedBy(owner) {
      return Object.keys(zone).filter((host) => zone[host].owner === owner)
    },
    async remove(host, owner) {
      if (zone[host]?.owner === owner) delete zone[host]
    },
  }
  return { dns, state: () => structuredClone(zone) }
}
export const controllers = ({ fakes: { dns } }) => {
  const release = async (owner, keep) => {
    for (const host of await dns.ownedBy(owner)) if (host !== keep) await dns.remove(host, owner)
  }
  return defineController(DnsRecord, {
    finalizer: { name: 'dns.example.com/release', cleanup: (record) => release(keyOf(record)) },
    async reconcile(record) {
      const { host, address } = record.spec
      const held = await dns.put(host, keyOf(record), address)
      await release(keyOf(record), host)
      return held
        ? { requeueAfter: '1m' }
        : { waiting: `${host} belongs to another record`, requeueAfter: '15s' }
    },
  })
}
