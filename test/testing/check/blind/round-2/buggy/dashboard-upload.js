// Uploads dashboards and looks at each again every five minutes. It trusts the hash of its last upload, so a dashboard that someone deletes in the UI never comes back.
// After: https://github.com/grafana/grafana-operator/issues/432
import { createHash } from 'node:crypto'
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const hashOf = (value) =>
  createHash('sha256')
    .update(JSON.stringify(value ?? null))
    .digest('hex')
    .slice(0, 12)
const Dashboard = defineResource({
  group: 'boards.example.com',
  version: 'v1',
  kind: 'Dashboard',
  spec: z.object({ title: z.string().min(1).max(100), panels: z.array(label).max(20) }),
  status: z.object({ hash: z.string() }),
})

export const apply = [
  {
    apiVersion: 'boards.example.com/v1',
    kind: 'Dashboard',
    metadata: { name: 'nodes' },
    spec: { title: 'Nodes', panels: ['cpu', 'memory'] },
  },
]

export function setup() {
  const boards = new Map()
  const grafana = {
    async get(uid) {
      return structuredClone(boards.get(uid))
    },
    async put(uid, board) {
      boards.set(uid, structuredClone(board))
    },
    async remove(uid) {
      boards.delete(uid)
    },
  }
  return { grafana, state: () => Object.fromEntries(boards) }
}

export const controllers = ({ fakes: { grafana }, repaired }) =>
  defineController(Dashboard, {
    finalizer: { name: 'boards.example.com/remove', cleanup: (board) => grafana.remove(idOf(board)) },
    async reconcile(board) {
      const hash = hashOf(board.spec)
      const uploaded = repaired ? hashOf(await grafana.get(idOf(board))) : board.status?.hash
      if (uploaded !== hash) await grafana.put(idOf(board), board.spec)
      return { status: { hash }, requeueAfter: '5m' }
    },
  })
