// Makes one private network in a cloud for each object. Bug: only the status says whether the network was made, so a crash or a lost
// reply just after the creation leads to a second network.
// After: https://github.com/aws-controllers-k8s/community/issues/2062
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const Network = defineResource({
  group: 'privatenetwork.example.com',
  version: 'v1',
  kind: 'Network',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    range: z
      .enum(['10.0.0.0/16', '10.1.0.0/16', '172.16.0.0/16'])
      .meta({ rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }),
  }),
  status: z.object({ id: z.string().optional() }),
})
export const apply = [
  {
    apiVersion: 'privatenetwork.example.com/v1',
    kind: 'Network',
    metadata: { name: 'demo' },
    spec: { range: '10.0.0.0/16' },
  },
]
export function setup() {
  const held = new Map()
  let serial = 0
  return {
    cloud: {
      async create(tag, range) {
        const id = `net-${++serial}`
        held.set(id, { tag, range })
        return id
      },
      async tagged(tag) {
        return [...held].filter(([, net]) => net.tag === tag).map(([id]) => id)
      },
      async remove(id) {
        held.delete(id)
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
export const controllers = ({ fakes, repaired }) =>
  defineController(Network, {
    finalizer: {
      name: 'privatenetwork.example.com/cleanup',
      async cleanup({ metadata }) {
        for (const id of await fakes.cloud.tagged(metadata.uid)) await fakes.cloud.remove(id)
      },
    },
    async reconcile({ metadata, spec, status }, ctx) {
      let id = repaired ? (await fakes.cloud.tagged(metadata.uid))[0] : status?.id
      id ??= await fakes.cloud.create(metadata.uid, spec.range)
      if (id !== status?.id) await ctx.saveStatus({ id })
    },
  })
