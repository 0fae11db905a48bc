import { join } from 'node:path'
import { ifMissing } from '../errors.js'
import type { FileSystem } from './file-system.js'

/** One group's counters in one cache domain, in bytes. An unavailable counter is undefined. */
export interface DomainCounters {
  /** The folder in `mon_data`, such as `mon_L3_00`. */
  domain: string
  llcOccupancy: bigint | undefined
  mbmTotal: bigint | undefined
  mbmLocal: bigint | undefined
}

export type CounterFiles = Pick<FileSystem, 'readFile' | 'subfolders'>

export async function readCounters(files: CounterFiles, group: string): Promise<DomainCounters[]> {
  const read = async (domain: string, event: string): Promise<bigint | undefined> => {
    const text = await files.readFile(`${group}/mon_data/${domain}/${event}`).catch(ifMissing(''))
    // `Unavailable`, `Unassigned` and `Error` arrive as successful reads.
    return /^\s*\d+\s*$/.test(text) ? BigInt(text) : undefined
  }
  const folders = await files.subfolders(join(group, 'mon_data')).catch(ifMissing([]))
  return Promise.all(
    folders
      .filter((domain) => /^mon_L3_\d+$/.test(domain))
      .map(async (domain) => {
        const [llcOccupancy, mbmTotal, mbmLocal] = await Promise.all(
          ['llc_occupancy', 'mbm_total_bytes', 'mbm_local_bytes'].map((event) => read(domain, event)),
        )
        return { domain, llcOccupancy, mbmTotal, mbmLocal }
      }),
  )
}
