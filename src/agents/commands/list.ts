import { AgentRun } from '../index.js'
import { isFinished } from '../resources/run.js'
import { createClient, type AccessOptions } from '../../index.js'
import { printable } from '../../observe/log-format.js'

export interface ListFlags extends AccessOptions {
  namespace?: string
  allNamespaces?: boolean
  agent?: string
  active?: boolean
}

export async function listRuns({ allNamespaces, agent, active, ...access }: ListFlags): Promise<void> {
  const client = createClient(access)
  const namespace = allNamespaces ? undefined : client.namespace
  const all = await client.list(AgentRun, { namespace }).finally(() => client.close())
  const runs = all
    .filter(
      (run) => (agent ?? run.spec.agentRef.name) === run.spec.agentRef.name && !(active && isFinished(run)),
    )
    .sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp))
  if (runs.length === 0) return console.error(`No runs${namespace ? ` in namespace ${namespace}` : ''}.`)
  const rows = [['NAMESPACE', 'NAME', 'AGENT', 'PHASE', 'REASON', 'AGE', 'PUSHED'], ...runs.map(rowOf)]
  console.log(tableOf(allNamespaces ? rows : rows.map((row) => row.slice(1))))
}

const rowOf = ({
  metadata,
  spec,
  status: { phase = 'Pending', reason = '-', push } = {},
}: AgentRun): string[] => [
  metadata.namespace,
  metadata.name,
  spec.agentRef.name,
  phase,
  reason,
  ageOf(metadata.creationTimestamp),
  push?.commit ? `${push.branch}@${push.commit.slice(0, 12)}` : '-',
]

const secondsIn = { d: 86_400, h: 3600, m: 60 }

function ageOf(time: string): string {
  const seconds = Math.max(0, Date.now() - Date.parse(time)) / 1000
  const [unit, length] = Object.entries(secondsIn).find(([, length]) => seconds >= 2 * length) ?? ['s', 1]
  return `${Math.floor(seconds / length)}${unit}`
}

function tableOf(rows: string[][]): string {
  const widths: number[] = []
  for (const row of rows)
    for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, cell.length)
  const lineOf = (row: string[]): string => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join('   ')
  return rows.map((row) => printable(lineOf(row).trimEnd())).join('\n')
}
