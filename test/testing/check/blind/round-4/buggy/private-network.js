// Keeps one cloud network for each object. Bug: the network is found only through the id in the status, so an
// interruption between creating it and storing the id makes a second one and leaks the first.
// After: https://github.com/aws-controllers-k8s/community/issues/2062
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const immutable = { rules: [{ rule: 'self == oldSelf', message: 'this field cannot change' }] }
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Network = defineResource({
  group: 'cloud.example.com',
  version: 'v1',
  kind: 'Network',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ cidr: z.enum(['10.0.0.0/16', '10.1.0.0/16', '172.16.0.0/16']).meta(immutable) }),
  status: z.object({ id: z.string().optional() }),
})

export const apply = [
  {
    apiVersion: 'cloud.example.com/v1',
    kind: 'Network',
    metadata: { name: 'main' },
    spec: { cidr: '10.0.0.0/16' },
  },
]

export function setup() {
  const networks = new Map()
  let serial = 0
  const cloud = {
    async create(cidr, tag) {
      const id = `net-${++serial}`
      networks.set(id, { id, cidr, tag })
      return { id, cidr }
    },
    async get(id) {
      return structuredClone(networks.get(id))
    },
    async findByTag(tag) {
      return structuredClone([...networks.values()].find((network) => network.tag === tag))
    },
    async delete(id) {
      networks.delete(id)
    },
  }
  return { cloud, state: () => structuredClone(Object.fromEntries(networks)) }
}

export const controllers = ({ fakes: { cloud }, repaired }) => {
  const find = (object) =>
    repaired ? cloud.findByTag(keyOf(object)) : object.status?.id && cloud.get(object.status.id)
  return defineController(Network, {
    finalizer: {
      name: 'cloud.example.com/network',
      async cleanup(object, ctx) {
        const network = await find(object)
        if (network && !ctx.dryRun) await cloud.delete(network.id)
      },
    },
    async reconcile(object, ctx) {
      if (ctx.dryRun) return
      const { id, cidr } = (await find(object)) || (await cloud.create(object.spec.cidr, keyOf(object)))
      if (cidr !== object.spec.cidr)
        return { failed: `network ${id} has this name already, with the range ${cidr}` }
      if (id !== object.status?.id) await ctx.saveStatus({ id })
      return { requeueAfter: '10m' }
    },
  })
}
