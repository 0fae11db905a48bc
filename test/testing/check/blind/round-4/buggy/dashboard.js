// Keeps a dashboard in a monitoring service, and checks it every five minutes. Bug: the check compares the spec with the
// hash of the last upload and never asks the service, so a dashboard that is deleted there does not come back.
// After: https://github.com/grafana/grafana-operator/issues/432
import { createHash } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const Dashboard = defineResource({
  group: 'charts.example.com',
  version: 'v1',
  kind: 'Dashboard',
  rules: [
    {
      rule: "self.metadata.name.matches('^[a-z][a-z0-9-]{0,35}$')",
      message: 'the name must be a short DNS label',
    },
  ],
  spec: z.object({ title: z.string().min(1).max(80), queries: z.array(z.string().min(1).max(200)).max(20) }),
  status: z.object({ uploaded: z.string().optional() }),
})

export const apply = [
  {
    apiVersion: 'charts.example.com/v1',
    kind: 'Dashboard',
    metadata: { name: 'traffic' },
    spec: { title: 'Traffic', queries: ['rate(requests[5m])'] },
  },
]

export function setup() {
  const held = new Map()
  const charts = {
    async get(key) {
      return structuredClone(held.get(key))
    },
    async put(key, value) {
      held.set(key, structuredClone(value))
    },
    async delete(key) {
      held.delete(key)
    },
  }
  return { charts, state: () => structuredClone(Object.fromEntries(held)) }
}
const hashOf = (board) =>
  board &&
  createHash('sha256')
    .update(JSON.stringify([board.title, board.queries]))
    .digest('hex')

export const controllers = ({ fakes: { charts }, repaired }) =>
  defineController(Dashboard, {
    finalizer: {
      name: 'charts.example.com/dashboard',
      async cleanup(board, ctx) {
        if (!ctx.dryRun) await charts.delete(keyOf(board))
      },
    },
    async reconcile(board, ctx) {
      if (ctx.dryRun) return
      const wanted = hashOf(board.spec)
      const present = repaired ? hashOf(await charts.get(keyOf(board))) : board.status?.uploaded
      if (present !== wanted) await charts.put(keyOf(board), board.spec)
      return { status: { uploaded: wanted }, requeueAfter: '5m' }
    },
  })
