// Runs a console agent for a virtual machine. Bug: all agents of a namespace use one service account, which belongs to the object
// that came first. Deleting that object takes the account from the others.
// After: https://github.com/kubevirtbmc/kubevirtbmc/issues/116
import { defineController, defineResource } from 'evenkeel'
import { Deployment, ServiceAccount } from 'evenkeel/kinds'
import { z } from 'zod'

const Console = defineResource({
  group: 'consoleagent.example.com',
  version: 'v1',
  kind: 'Console',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    machine: z
      .string()
      .max(40)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
  }),
})
export const apply = [
  {
    apiVersion: 'consoleagent.example.com/v1',
    kind: 'Console',
    metadata: { name: 'demo' },
    spec: { machine: 'vm-one' },
  },
]
const workload = (name, replicas, container, pod = {}) => {
  const labels = { 'consoleagent.example.com/name': name }
  return {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { ...pod, containers: [{ name: 'main', ...container }] } },
  }
}
const make = async (ctx, name) => (await ctx.apply(ServiceAccount, { metadata: { name } })).metadata.name
async function shared(ctx, { name, namespace, uid }) {
  const owner = { apiVersion: 'consoleagent.example.com/v1', kind: 'Console', name, uid, controller: true }
  try {
    await ctx.client.create(ServiceAccount, {
      metadata: { name: 'console', namespace, ownerReferences: [owner] },
    })
  } catch (error) {
    if (!/already exists/.test(error.message)) throw error
  }
  return 'console'
}
export const controllers = ({ repaired }) =>
  defineController(Console, {
    owns: [{ kind: ServiceAccount, verbs: ['create'] }, Deployment],
    resync: 0,
    async reconcile({ metadata, spec }, ctx) {
      const { name } = metadata
      const serviceAccountName = repaired ? await make(ctx, `console-${name}`) : await shared(ctx, metadata)
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: workload(name, 1, { image: 'console:1', args: [spec.machine] }, { serviceAccountName }),
      })
    },
  })
