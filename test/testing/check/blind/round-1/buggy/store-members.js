// Runs a key-value store and keeps its list of members in step with its pods. Bug: members are sorted as text, so shrinking a
// cluster of more than ten takes out a member whose pod stays and keeps one whose pod goes.
// After: https://github.com/etcd-io/etcd-operator/issues/443
import { defineController, defineResource } from 'evenkeel'
import { StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Store = defineResource({
  group: 'store.example.com',
  version: 'v1',
  kind: 'Store',
  rules: [shortName],
  spec: z.object({ image, size: z.int().min(1).max(15) }),
})

export const apply = [
  {
    apiVersion: 'store.example.com/v1',
    kind: 'Store',
    metadata: { name: 'kv' },
    spec: { image: 'kv:3.6', size: 3 },
  },
]
export function setup() {
  const clusters = new Map()
  const admin = {
    async members(id) {
      return [...(clusters.get(id) ?? [])]
    },
    async add(id, member) {
      clusters.set(id, new Set(clusters.get(id)).add(member))
    },
    async remove(id, member) {
      clusters.get(id)?.delete(member)
    },
    async destroy(id) {
      clusters.delete(id)
    },
  }
  return {
    admin,
    state: () => Object.fromEntries([...clusters].map(([id, members]) => [id, [...members].sort()])),
  }
}
export const controllers = ({ fakes: { admin }, repaired }) =>
  defineController(Store, {
    owns: [{ kind: StatefulSet, ready: true }],
    finalizer: {
      name: 'store.example.com/members',
      async cleanup(store) {
        await admin.destroy(idOf(store))
      },
    },
    async reconcile(store, ctx) {
      const [
        {
          metadata: { name },
          spec,
        },
        id,
      ] = [store, idOf(store)]
      const present = await admin.members(id)
      for (let i = 0; i < spec.size; i++)
        if (!present.includes(`${name}-${i}`)) await admin.add(id, `${name}-${i}`)
      const members = (await admin.members(id)).sort((a, b) =>
        a.localeCompare(b, 'en', { numeric: Boolean(repaired) }),
      )
      while (members.length > spec.size) await admin.remove(id, members.pop())
      const labels = { 'store.example.com/name': name }
      const template = { metadata: { labels }, spec: { containers: [{ name: 'store', image: spec.image }] } }
      await ctx.apply(StatefulSet, {
        metadata: { name },
        spec: { replicas: spec.size, serviceName: name, selector: { matchLabels: labels }, template },
      })
    },
  })
