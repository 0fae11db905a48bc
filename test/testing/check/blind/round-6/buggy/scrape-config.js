// Builds an agent's configuration from its spec and from extra jobs that a user keeps in a ConfigMap. Bug: that ConfigMap is read
// but not watched, so an edit of it never reaches the configuration.
// After: https://github.com/grafana/agent/issues/655
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const Scraper = defineResource({
  group: 'scrapeconfig.example.com',
  version: 'v1',
  kind: 'Scraper',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,34}[a-z0-9])?$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({
    intervalSeconds: z.int().min(5).max(600),
    extraJobs: z
      .string()
      .max(40)
      .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/),
  }),
})
export const apply = [
  { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'extra-jobs' }, data: { jobs: 'node' } },
  {
    apiVersion: 'scrapeconfig.example.com/v1',
    kind: 'Scraper',
    metadata: { name: 'demo' },
    spec: { intervalSeconds: 30, extraJobs: 'extra-jobs' },
  },
]
export const controllers = ({ repaired }) =>
  defineController(Scraper, {
    owns: [Secret],
    ...(repaired ? { watches: [ConfigMap] } : { reads: [ConfigMap] }),
    resync: 0,
    async reconcile({ metadata: { name }, spec }, ctx) {
      const extra = await ctx.get(ConfigMap, spec.extraJobs)
      const config = JSON.stringify({ interval: spec.intervalSeconds, jobs: extra?.data?.jobs ?? '' })
      await ctx.apply(Secret, { metadata: { name: `${name}-config` }, stringData: { config } })
      if (!extra) return { waiting: `for ConfigMap ${spec.extraJobs}`, requeueAfter: '15s' }
    },
  })
