// Routes name Revisions, and a Revision that no Route has wanted for six hours is deleted. A Route marks its Revision only when the Route changes,
// so a Revision that quietly keeps serving is deleted too.
// After: https://github.com/knative/serving/issues/4234
import { defineController, defineResource } from 'evenkeel'
import { Deployment } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const image = z
  .string()
  .max(100)
  .regex(/^[a-z0-9]+([./-][a-z0-9]+)*:[a-z0-9][a-z0-9.-]*$/)
const fixed = { rules: [{ rule: 'self == oldSelf', message: 'cannot change' }] }
const shortName = [
  {
    rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
    message: 'the name must be a DNS label of at most 40 characters',
  },
]
const podsOf = (app, container) => ({
  selector: { matchLabels: { app } },
  template: { metadata: { labels: { app } }, spec: { containers: [{ name: 'main', ...container }] } },
})
const Revision = defineResource({
  group: 'serving.example.com',
  version: 'v1',
  kind: 'Revision',
  rules: shortName,
  spec: z.object({ image: image.meta(fixed) }),
})
const Route = defineResource({
  group: 'serving.example.com',
  version: 'v1',
  kind: 'Route',
  spec: z.object({ revision: label }),
  status: z.object({ marked: z.string() }),
})
const [WANTED_AT, SIX_HOURS] = ['serving.example.com/wanted-at', 6 * 3600_000]

export const apply = [
  {
    apiVersion: 'serving.example.com/v1',
    kind: 'Revision',
    metadata: { name: 'echo-v1' },
    spec: { image: 'echo:1' },
  },
  {
    apiVersion: 'serving.example.com/v1',
    kind: 'Route',
    metadata: { name: 'echo' },
    spec: { revision: 'echo-v1' },
  },
]

export const controllers = ({ repaired }) => [
  defineController(Route, {
    watches: [{ kind: Revision, verbs: ['patch'] }],
    async reconcile({ spec, status }, ctx) {
      const revision = await ctx.get(Revision, spec.revision)
      if (!revision) return { waiting: `for Revision ${spec.revision}` }
      const stale = !(+ctx.now() - Date.parse(revision.metadata.annotations?.[WANTED_AT] ?? '') < 600_000)
      if (status?.marked !== spec.revision || (repaired && stale))
        await ctx.patch(Revision, spec.revision, {
          metadata: { annotations: { [WANTED_AT]: new Date(+ctx.now()).toISOString() } },
        })
      return { status: { marked: spec.revision }, requeueAfter: '15m' }
    },
  }),
  defineController(Revision, {
    owns: [Deployment],
    reads: [Route],
    verbs: ['delete'],
    async reconcile({ metadata: { name, annotations, creationTimestamp }, spec }, ctx) {
      const left =
        (Date.parse(annotations?.[WANTED_AT] ?? '') || +new Date(creationTimestamp)) + SIX_HOURS - +ctx.now()
      const routed =
        repaired &&
        left <= 0 &&
        (await ctx.list(Route, { live: true })).some((route) => route.spec.revision === name)
      if (left <= 0 && !routed) return void (await ctx.delete(Revision, name))
      await ctx.apply(Deployment, {
        metadata: { name },
        spec: { replicas: 1, ...podsOf(name, { image: spec.image }) },
      })
      return { requeueAfter: left > 0 ? left : '15m' }
    },
  }),
]
