// Makes a cloud network whose id the cloud chooses. Bug: the stored id is the only way that it finds the network, so a crash or
// a lost reply just after the creation makes a second one and leaks the first.
// After: https://github.com/crossplane/crossplane-runtime/pull/279
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const immutable = { rules: [{ rule: 'self == oldSelf', message: 'cannot be changed' }] }
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Network = defineResource({
  group: 'network.example.com',
  version: 'v1',
  kind: 'Network',
  spec: z.object({ size: z.enum(['small', 'large']).meta(immutable), dnsSupport: z.boolean().default(true) }),
  status: z.object({ id: z.string() }),
})

export const apply = [
  {
    apiVersion: 'network.example.com/v1',
    kind: 'Network',
    metadata: { name: 'main' },
    spec: { size: 'small' },
  },
]
export function setup() {
  const networks = new Map()
  let serial = 0
  const cloud = {
    async create(fields) {
      const id = `net-${++serial}`
      networks.set(id, { id, ...fields })
      return { id, ...fields }
    },
    async get(id) {
      return structuredClone(networks.get(id))
    },
    async findByTag(tag) {
      return structuredClone([...networks.values()].find((n) => n.tag === tag))
    },
    async setDns(id, on) {
      networks.get(id).dnsSupport = on
    },
    async remove(id) {
      networks.delete(id)
    },
  }
  return { cloud, state: () => ({ networks: structuredClone([...networks.values()]) }) }
}
export const controllers = ({ fakes: { cloud }, repaired }) => {
  const locate = async (network) =>
    repaired ? cloud.findByTag(idOf(network)) : network.status?.id && cloud.get(network.status.id)
  return defineController(Network, {
    finalizer: {
      name: 'network.example.com/cloud',
      async cleanup(network) {
        const found = await locate(network)
        if (found) await cloud.remove(found.id)
      },
    },
    async reconcile(network, ctx) {
      const found = (await locate(network)) || (await cloud.create({ ...network.spec, tag: idOf(network) }))
      await ctx.saveStatus({ id: found.id })
      if (found.dnsSupport !== network.spec.dnsSupport) await cloud.setDns(found.id, network.spec.dnsSupport)
      return { requeueAfter: '5m' }
    },
  })
}
