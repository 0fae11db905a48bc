// Runs brokers that read their cluster's CA at start, and renews the CA when caGeneration is raised. Bug: only the reconcile
// that renews the CA knows that the pods must roll, so if it is cut short they keep the old CA.
// After: https://github.com/strimzi/strimzi-kafka-operator/issues/1010
import { createHash, randomUUID } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Deployment, Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const decode = (secret, key) => Buffer.from(secret?.data?.[key] ?? '', 'base64').toString()
const StreamCluster = defineResource({
  group: 'streams.example.com',
  version: 'v1',
  kind: 'StreamCluster',
  rules: [shortName],
  spec: z.object({
    image,
    replicas: z.int().min(1).max(5),
    caGeneration: z.int().min(0).max(1000).default(0),
  }),
})
const TRUSTS = 'streams.example.com/trusts'

export const apply = [
  {
    apiVersion: 'streams.example.com/v1',
    kind: 'StreamCluster',
    metadata: { name: 'events' },
    spec: { image: 'broker:3.9', replicas: 2 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(StreamCluster, {
    owns: [Secret, { kind: Deployment, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const secretName = `${name}-ca`
      const stored = decode(await ctx.get(Secret, secretName, { live: true }), 'ca.crt')
      const renewed = !stored.startsWith(`${spec.caGeneration}:`)
      const ca = renewed ? `${spec.caGeneration}:${randomUUID()}` : stored
      await ctx.apply(Secret, { metadata: { name: secretName }, stringData: { 'ca.crt': ca } })

      const running = (await ctx.get(Deployment, name))?.spec.template.metadata.annotations?.[TRUSTS]
      const roll = repaired || renewed || !running
      const labels = { 'streams.example.com/cluster': name }
      const template = {
        metadata: {
          labels,
          annotations: { [TRUSTS]: roll ? createHash('sha256').update(ca).digest('hex') : running },
        },
        spec: {
          containers: [
            { name: 'broker', image: spec.image, volumeMounts: [{ name: 'ca', mountPath: '/ca' }] },
          ],
          volumes: [{ name: 'ca', secret: { secretName } }],
        },
      }
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: { replicas: spec.replicas, selector: { matchLabels: labels }, template },
      })
    },
  })
