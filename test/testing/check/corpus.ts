// What the buggy and the right controllers share.
import { defineController, defineResource } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { checkConvergence } from 'evenkeel/testing'
import { randomUUID } from 'node:crypto'
import { inject } from 'vitest'
import { z } from 'zod'

export const Site = defineResource({
  group: 'corpus.evenkeel.dev',
  version: 'v1',
  kind: 'Site',
  spec: z.object({ title: z.string(), pages: z.int().optional(), banner: z.string().optional() }),
  status: z.object({
    note: z.string().optional(),
    id: z.string().optional(),
    count: z.int().optional(),
    history: z.array(z.string()).optional(),
  }),
})

export const named = (name, more?) => ({ metadata: { name }, ...more })
export const site = (name = 's', spec = {}) => ({
  apiVersion: Site.apiVersion,
  kind: 'Site',
  ...named(name, { spec: { title: 'Home', ...spec } }),
})
export const licence = {
  apiVersion: 'v1',
  kind: 'Secret',
  ...named('licence', { stringData: { key: 'valid' } }),
}
export const finalizer = (cleanup) => ({ name: 'example.com/cleanup', cleanup })
export const range = (count = 0) => Array.from({ length: Math.max(0, count) }, (_, index) => index)
export const password = () => ({ stringData: { password: randomUUID() } })
export const task = (image) => ({ spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } })

/** An outside service that holds records by name. */
function dns() {
  const records = new Map()
  return { records, state: () => records }
}

export const checkSite = ({ controller, ...options }) =>
  checkConvergence({
    kubeconfig: inject('kubeconfig'),
    setup: dns,
    controllers: ({ fakes }) => defineController(Site, { owns: [ConfigMap, Secret], ...controller(fakes) }),
    apply: [site()],
    budget: '24h',
    ...options,
  })
