// Runs a database with a generated password. By design the Secret outlives the database, and a lost one is reported and not made anew, since old data needs it.
// After: https://github.com/zalando/postgres-operator/issues/1736
import { randomUUID } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { Secret, StatefulSet } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(100)
  .regex(/^[a-z0-9]+([-./][a-z0-9]+)*(:[a-z0-9][-.a-z0-9]*)?$/)
function workload(name, replicas, container, more) {
  const labels = { 'kept-credentials.example.com/name': name }
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', ...container }] } }
  return { metadata: { name }, spec: { replicas, selector: { matchLabels: labels }, template, ...more } }
}
const rules = [
  {
    rule: "size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')",
    message: 'the name must be a short label',
  },
]
const Postgres = defineResource({
  group: 'kept-credentials.example.com',
  version: 'v1',
  kind: 'Postgres',
  rules,
  spec: z.object({ image, instances: z.int().min(0).max(5) }),
})

export const apply = [
  {
    apiVersion: 'kept-credentials.example.com/v1',
    kind: 'Postgres',
    metadata: { name: 'main' },
    spec: { image: 'postgres:16', instances: 1 },
  },
]
export const controllers = () =>
  defineController(Postgres, {
    owns: [Secret, { kind: StatefulSet, ready: true }],
    async reconcile({ metadata: { name }, spec }, ctx) {
      const metadata = { name: `${name}-credentials` }
      const secret = await ctx.apply(
        Secret,
        { metadata, stringData: { PASSWORD: randomUUID() } },
        { initial: true, retain: true },
      )
      const set = workload(
        name,
        spec.instances,
        { image: spec.image, envFrom: [{ secretRef: metadata }] },
        { serviceName: name },
      )
      await ctx.apply(StatefulSet, set, { restartOn: [secret] })
    },
  })
