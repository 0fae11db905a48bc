// Runs brokers and keeps their settings in a ConfigMap. One edit should cause one roll.
// Bug: the roll uses the settings stored before this pass, so an upgrade that also changes a setting restarts the brokers twice.
// After: https://github.com/strimzi/strimzi-kafka-operator/issues/10936 (the symptom is the report's; the cause is my reading)
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const shortName = {
  rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z][a-z0-9-]*$')",
  message: 'the name must be a short DNS label',
}
const image = z
  .string()
  .max(100)
  .regex(/^[a-z][a-z0-9]*:[a-z0-9][a-z0-9.-]*$/)
const workload = (name, container, replicas = 1) => ({
  metadata: { name },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: 'main', ...container }] } },
  },
})
const Kafka = defineResource({
  group: 'kafka.example.com',
  version: 'v1',
  kind: 'Kafka',
  rules: [shortName],
  spec: z.object({ image, logLevel: z.enum(['info', 'debug', 'warn']) }),
})
export const apply = [
  {
    apiVersion: 'kafka.example.com/v1',
    kind: 'Kafka',
    metadata: { name: 'events' },
    spec: { image: 'kafka:3.6', logLevel: 'info' },
  },
]
export const invariants = {
  'a roll for a generation has the settings of that generation': async ({ client }) => {
    for (const { metadata, spec } of await client.list(Kafka)) {
      const notes =
        (await client.get(Deployment, { namespace: metadata.namespace, name: metadata.name }))?.metadata
          .annotations ?? {}
      const [uid, generation, level] = (notes['kafka.example.com/roll'] ?? '').split('/')
      if (uid === metadata.uid && Number(generation) === metadata.generation && level !== spec.logLevel)
        return false
    }
    return true
  },
}
export const controllers = ({ repaired }) =>
  defineController(Kafka, {
    owns: [ConfigMap, { kind: Deployment, ready: true }],
    async reconcile({ metadata: { name, uid, generation }, spec }, ctx) {
      const before = await ctx.child(ConfigMap, name)
      const after = await ctx.apply(ConfigMap, { metadata: { name }, data: { level: spec.logLevel } })
      const level = (repaired ? after : (before ?? after)).data?.level
      const brokers = workload(name, { image: spec.image, env: [{ name: 'LOG_LEVEL', value: level }] })
      await ctx.apply(Deployment, {
        ...brokers,
        metadata: { name, annotations: { 'kafka.example.com/roll': `${uid}/${generation}/${level}` } },
      })
    },
  })
