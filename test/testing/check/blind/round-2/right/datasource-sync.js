// Keeps a data source, whose token comes from a Secret, in a dashboard server. It compares with the server on each pass, so edits in the UI are undone.
// While the Secret is missing it waits and leaves the working data source alone, and deletion needs no Secret.
// After: https://grafana.github.io/grafana-operator/docs/datasources/
import { defineController, defineResource } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const DataSource = defineResource({
  group: 'sources.example.com',
  version: 'v1',
  kind: 'DataSource',
  spec: z.object({ service: label, tokenSecret: label }),
})

export const apply = [
  { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'metrics-token' }, stringData: { token: 'sample' } },
  {
    apiVersion: 'sources.example.com/v1',
    kind: 'DataSource',
    metadata: { name: 'metrics' },
    spec: { service: 'prometheus', tokenSecret: 'metrics-token' },
  },
]

export function setup() {
  const sources = new Map()
  const grafana = {
    async get(uid) {
      return structuredClone(sources.get(uid))
    },
    async put(uid, source) {
      sources.set(uid, { ...source })
    },
    async remove(uid) {
      sources.delete(uid)
    },
  }
  return { grafana, state: () => Object.fromEntries(sources) }
}

export const controllers = ({ fakes: { grafana } }) =>
  defineController(DataSource, {
    watches: [Secret],
    finalizer: { name: 'sources.example.com/remove', cleanup: (source) => grafana.remove(idOf(source)) },
    async reconcile(source, ctx) {
      const { service, tokenSecret } = source.spec
      const encoded = (await ctx.get(Secret, tokenSecret))?.data?.token
      if (!encoded) return { waiting: `for the key token in Secret ${tokenSecret}` }
      const token = Buffer.from(encoded, 'base64').toString()
      const stored = await grafana.get(idOf(source))
      if (stored?.service !== service || stored.token !== token)
        await grafana.put(idOf(source), { service, token })
      return { requeueAfter: '10m' }
    },
  })
