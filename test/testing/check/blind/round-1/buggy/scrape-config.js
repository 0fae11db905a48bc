// Renders a scrape configuration, leaving out each target whose token Secret is not there. Bug: Secrets are read but not
// watched, so a target whose Secret arrives later stays left out.
// After: https://github.com/prometheus-operator/prometheus-operator/issues/6018
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const shortName = {
  rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')",
  message: 'the name must be a DNS label of at most 40 characters',
}
const ScrapeConfig = defineResource({
  group: 'scrape.example.com',
  version: 'v1',
  kind: 'ScrapeConfig',
  rules: [shortName],
  spec: z.object({
    targets: z
      .array(z.object({ service: label, tokenSecret: label }))
      .max(10)
      .meta({ listMapKeys: ['service'] }),
  }),
  status: z.object({ skipped: z.array(z.string()) }),
})

export const apply = [
  { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'search-token' }, stringData: { token: 'sample' } },
  {
    apiVersion: 'scrape.example.com/v1',
    kind: 'ScrapeConfig',
    metadata: { name: 'main' },
    spec: { targets: [{ service: 'search', tokenSecret: 'search-token' }] },
  },
]
export const controllers = ({ repaired }) =>
  defineController(ScrapeConfig, {
    owns: [ConfigMap],
    ...(repaired ? { watches: [Secret] } : { reads: [Secret] }),
    resync: 0,
    async reconcile({ metadata, spec }, ctx) {
      const [jobs, skipped] = [[], []]
      for (const { service, tokenSecret } of spec.targets) {
        if ((await ctx.get(Secret, tokenSecret))?.data?.token)
          jobs.push({ service, tokenFile: `/secrets/${tokenSecret}/token` })
        else skipped.push(service)
      }
      await ctx.apply(ConfigMap, {
        metadata: { name: `${metadata.name}-scrape` },
        data: { 'jobs.json': JSON.stringify(jobs) },
      })
      return { status: { skipped } }
    },
  })
