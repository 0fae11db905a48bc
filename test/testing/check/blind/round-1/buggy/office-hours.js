// Runs an app by day and scales it to zero by night (hours in UTC). Bug: it switches only within a minute of the appointed
// time, so if it is down or slow just then, the app stays as it was until the next switch.
// After: https://github.com/kube-green/kube-green/issues/246
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const image = z
  .string()
  .max(200)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const DayApp = defineResource({
  group: 'hours.example.com',
  version: 'v1',
  kind: 'DayApp',
  rules: [shortName],
  spec: z.object({
    image,
    replicas: z.int().min(1).max(5),
    wakeHour: z.int().min(0).max(11),
    sleepHour: z.int().min(12).max(23),
  }),
  status: z.object({ awake: z.boolean() }),
})
const [HOUR, DAY] = [3_600_000, 86_400_000]

export const apply = [
  {
    apiVersion: 'hours.example.com/v1',
    kind: 'DayApp',
    metadata: { name: 'preview' },
    spec: { image: 'shop:2', replicas: 2, wakeHour: 8, sleepHour: 20 },
  },
]
export const controllers = ({ repaired }) =>
  defineController(DayApp, {
    owns: [Deployment],
    async reconcile({ metadata: { name }, spec, status }, ctx) {
      const now = ctx.now()
      const [sinceWake, sinceSleep] = [spec.wakeHour, spec.sleepHour].map(
        (hour) => (now + DAY - hour * HOUR) % DAY,
      )
      const due = repaired || status?.awake === undefined || Math.min(sinceWake, sinceSleep) <= 60_000
      const awake = due ? sinceWake < sinceSleep : status.awake
      const labels = { 'hours.example.com/app': name }
      const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: spec.image }] } }
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: { replicas: awake ? spec.replicas : 0, selector: { matchLabels: labels }, template },
      })
      return { status: { awake }, requeueAfter: DAY - Math.max(sinceWake, sinceSleep) }
    },
  })
