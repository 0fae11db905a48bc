// Runs a management agent for a machine, under a service account. Bug: all agents of a namespace share one account that belongs
// to whichever came first, so deleting that one takes the account from the others.
// After: https://github.com/kubevirtbmc/kubevirtbmc/issues/116
import { defineController, defineResource } from 'evenkeel'
import { Deployment, ServiceAccount } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const MachineAgent = defineResource({
  group: 'machines.example.com',
  version: 'v1',
  kind: 'MachineAgent',
  rules: [shortName],
  spec: z.object({ image, machine: label }),
})

export const apply = [
  {
    apiVersion: 'machines.example.com/v1',
    kind: 'MachineAgent',
    metadata: { name: 'first' },
    spec: { image: 'agent:1.2', machine: 'vm-one' },
  },
]
export const controllers = ({ repaired }) => {
  const accounts = repaired
    ? { nameFor: (name) => `${name}-agent`, watched: [ServiceAccount] }
    : { nameFor: () => 'machine-agent', watched: [] }
  return defineController(MachineAgent, {
    owns: [...accounts.watched, { kind: Deployment, ready: true }],
    rules: [{ apiGroups: [''], resources: ['serviceaccounts'], verbs: ['get', 'create', 'patch'] }],
    concurrency: 1,
    resync: 0,
    async reconcile({ metadata: { name, namespace }, spec }, ctx) {
      const account = accounts.nameFor(name)
      const found = await ctx.client.get(ServiceAccount, { name: account, namespace })
      const madeByAnother = found?.metadata.ownerReferences?.some(
        (owner) => owner.kind === 'MachineAgent' && owner.name !== name,
      )
      if (!madeByAnother) await ctx.apply(ServiceAccount, { metadata: { name: account } })
      const labels = { 'machines.example.com/agent': name }
      const template = {
        metadata: { labels },
        spec: {
          serviceAccountName: account,
          containers: [{ name: 'agent', image: spec.image, args: [spec.machine] }],
        },
      }
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: { replicas: 1, selector: { matchLabels: labels }, template },
      })
    },
  })
}
