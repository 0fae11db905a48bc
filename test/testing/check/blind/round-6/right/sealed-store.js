// Runs a store whose data is sealed with a generated key. The key's Secret outlives the object, for a later one of that name to take
// back. If the Secret is lost, the object stalls and no new key is made, since a new key could not open the data.
// After: https://github.com/ansible/awx-operator
import { randomUUID } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Deployment, Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const SealedStore = defineResource({
  group: 'sealedstore.example.com',
  version: 'v1',
  kind: 'SealedStore',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    image: z
      .string()
      .max(200)
      .regex(/^[a-z0-9]+([./-][a-z0-9]+)*(:[A-Za-z0-9][A-Za-z0-9._-]*)?$/),
  }),
})
export const apply = [
  {
    apiVersion: 'sealedstore.example.com/v1',
    kind: 'SealedStore',
    metadata: { name: 'demo' },
    spec: { image: 'store:4' },
  },
]
const workload = (name, replicas, container, pod = {}) => {
  const labels = { 'sealedstore.example.com/name': name }
  return {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { ...pod, containers: [{ name: 'main', ...container }] } },
  }
}
export const controllers = () =>
  defineController(SealedStore, {
    owns: [Secret, { kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const secretRef = { name: `${name}-key` }
      const secret = await ctx.apply(
        Secret,
        { metadata: secretRef, immutable: true, stringData: { SEAL_KEY: randomUUID() } },
        { initial: true, retain: true },
      )
      if (!secret.data?.SEAL_KEY)
        return { failed: { reason: 'KeyMissing', message: `restore SEAL_KEY in ${secretRef.name}` } }
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: workload(name, 1, { image: spec.image, envFrom: [{ secretRef }] }),
      })
    },
  })
