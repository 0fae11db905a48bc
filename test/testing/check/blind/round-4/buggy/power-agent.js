// Runs a power-control agent for each virtual machine. Bug: all agents of a namespace use one service account, which
// belongs to the first of them, so deleting that one takes the account from the others.
// After: https://github.com/kubevirtbmc/kubevirtbmc/issues/116
import { defineController, defineResource } from 'evenkeel'
import { Deployment, ServiceAccount } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(120)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[a-z0-9][a-z0-9.-]*)?$/)
const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([a-z0-9-]*[a-z0-9])?$/)
const PowerAgent = defineResource({
  group: 'virt.example.com',
  version: 'v1',
  kind: 'PowerAgent',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ image, machine: label }),
})

export const apply = [
  {
    apiVersion: 'virt.example.com/v1',
    kind: 'PowerAgent',
    metadata: { name: 'builder' },
    spec: { image: 'power-agent:0.6', machine: 'builder-vm' },
  },
]

export const controllers = ({ repaired }) => {
  const shared = !repaired
  return defineController(PowerAgent, {
    owns: shared ? [Deployment] : [Deployment, ServiceAccount],
    rules: [{ apiGroups: [''], resources: ['serviceaccounts'], verbs: ['get', 'create'] }],
    concurrency: 1,
    async reconcile({ metadata: { name, namespace, uid }, spec }, ctx) {
      const account = shared ? 'power-agent' : `${name}-power-agent`
      if (!shared) await ctx.apply(ServiceAccount, { metadata: { name: account } })
      else if (!(await ctx.client.get(ServiceAccount, { namespace, name: account }))) {
        const ownerReferences = [
          { apiVersion: 'virt.example.com/v1', kind: 'PowerAgent', name, uid, controller: true },
        ]
        await ctx.client.create(ServiceAccount, { metadata: { namespace, name: account, ownerReferences } })
      }
      const labels = { 'power-agent': name }
      const containers = [{ name: 'agent', image: spec.image, args: ['--machine', spec.machine] }]
      const template = { metadata: { labels }, spec: { serviceAccountName: account, containers } }
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: { replicas: 1, selector: { matchLabels: labels }, template },
      })
    },
  })
}
