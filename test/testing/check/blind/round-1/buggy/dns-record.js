// Publishes an A record with a TXT record that marks its owner. Bug: a missing A record is always created together with its TXT
// record, so after someone removes only the A record the zone refuses the batch for ever.
// After: https://github.com/kubernetes-sigs/external-dns/pull/1503
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const DnsRecord = defineResource({
  group: 'dns.example.com',
  version: 'v1',
  kind: 'DnsRecord',
  rules: [shortName],
  spec: z.object({ address: z.ipv4() }),
})
const hostOf = ({ metadata }) => `${metadata.name}.${metadata.namespace}.example.com`

export const apply = [
  {
    apiVersion: 'dns.example.com/v1',
    kind: 'DnsRecord',
    metadata: { name: 'www' },
    spec: { address: '192.0.2.10' },
  },
]
export function setup() {
  const records = new Map()
  const zone = {
    async get(key) {
      return records.get(key)
    },
    async create(batch) {
      for (const [key] of batch) if (records.has(key)) throw new Error(`InvalidChangeBatch: ${key} exists`)
      for (const [key, value] of batch) records.set(key, value)
    },
    async upsert(key, value) {
      records.set(key, value)
    },
    async remove(key) {
      records.delete(key)
    },
  }
  return { zone, state: () => Object.fromEntries(records) }
}
export const controllers = ({ fakes: { zone }, repaired }) =>
  defineController(DnsRecord, {
    finalizer: {
      name: 'dns.example.com/records',
      async cleanup(record) {
        if (!(await zone.get(`TXT ${hostOf(record)}`))) return
        await zone.remove(`A ${hostOf(record)}`)
        await zone.remove(`TXT ${hostOf(record)}`)
      },
    },
    async reconcile(record) {
      const [a, txt] = [`A ${hostOf(record)}`, `TXT ${hostOf(record)}`]
      const [address, owner] = [await zone.get(a), await zone.get(txt)]
      if (!address) {
        const batch = [
          [a, record.spec.address],
          [txt, 'owner=cluster'],
        ]
        if (repaired && owner) batch.pop()
        await zone.create(batch)
      } else if (!owner)
        return { waiting: 'the name is taken by a record that is not ours', requeueAfter: '1m' }
      else if (address !== record.spec.address) await zone.upsert(a, record.spec.address)
      return { requeueAfter: '1m' }
    },
  })
