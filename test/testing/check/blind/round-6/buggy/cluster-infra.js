// Provisions a network and a gateway for a workload cluster. Bug: the finalizer is stored only after the first provisioning has gone
// through, so an object that is deleted part of the way leaves its network behind.
// After: https://github.com/outscale/cluster-api-provider-outscale/issues/917
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const ClusterInfra = defineResource({
  group: 'clusterinfra.example.com',
  version: 'v1',
  kind: 'ClusterInfra',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    region: z
      .enum(['north', 'south'])
      .meta({ rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }),
  }),
  status: z.object({ provisioned: z.boolean().optional() }),
})
export const apply = [
  {
    apiVersion: 'clusterinfra.example.com/v1',
    kind: 'ClusterInfra',
    metadata: { name: 'demo' },
    spec: { region: 'north' },
  },
]
export function setup() {
  const held = new Map()
  return {
    cloud: {
      async ensure(id, region) {
        held.set(id, { region })
      },
      async remove(id) {
        held.delete(id)
      },
    },
    state: () => structuredClone(Object.fromEntries(held)),
  }
}
export const controllers = ({ fakes, repaired }) =>
  defineController(ClusterInfra, {
    finalizer: {
      name: 'clusterinfra.example.com/cleanup',
      when: ({ status }) => Boolean(repaired || status?.provisioned),
      async cleanup({ metadata }) {
        await fakes.cloud.remove(`gateway-${metadata.uid}`)
        await fakes.cloud.remove(`network-${metadata.uid}`)
      },
    },
    async reconcile({ metadata, spec, status }, ctx) {
      await fakes.cloud.ensure(`network-${metadata.uid}`, spec.region)
      await fakes.cloud.ensure(`gateway-${metadata.uid}`, spec.region)
      if (status?.provisioned) return
      await ctx.saveStatus({ provisioned: true })
      return { waiting: 'for a last look', requeueAfter: 0 }
    },
  })
