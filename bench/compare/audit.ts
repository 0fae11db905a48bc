// Counts a contender's requests from the API server's audit log, so that nothing stands between the two.
import { createReadStream, statSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Cluster } from 'evenkeel/testing'

export interface Traffic {
  requests: number
  /** 409s, and the 422s of a JSON patch whose `test` failed. */
  conflicts: number
  /** 403s. */
  refused: number
}

/** The one that the audit policy names. */
export const serviceAccount = 'contender'

export const auditFlags = [
  `--audit-policy-file=${join(import.meta.dirname, 'audit-policy.yaml')}`,
  '--audit-log-path=audit.log',
  '--audit-log-maxsize=100000', // in MB, so that it never rotates
]

/** Returns a function that counts the requests from now until it is called. */
export function meterTraffic(cluster: Cluster): () => Promise<Traffic> {
  const log = join(cluster.directory, 'audit.log')
  const start = statSync(log).size
  return async () => {
    const traffic = { requests: 0, conflicts: 0, refused: 0 }
    const end = statSync(log).size - 1
    if (end < start) return traffic
    for await (const line of createInterface({ input: createReadStream(log, { start, end }) })) {
      const code = /"responseStatus":.*?"code":(\d+)/.exec(line)?.[1]
      if (code) traffic.requests++
      if (code === '409' || code === '422') traffic.conflicts++
      if (code === '403') traffic.refused++
    }
    return traffic
  }
}
