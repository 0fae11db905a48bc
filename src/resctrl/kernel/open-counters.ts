import fs from 'node:fs'
import { promisify } from 'node:util'
import { ifMissing } from '../errors.js'
import type { CounterFiles } from './counters.js'
import { systemFiles } from './file-system.js'

const open = promisify(fs.open)
const read = promisify(fs.read)

/** Each costs the kernel a page. This is 340 pods on eight cache domains, and any more are opened at each scrape. */
const mostOpenFiles = 8192
const longestCounter = 32

/**
 * The machine's counter files, kept open between scrapes, which halves a scrape's cost. A read at offset 0 gives a
 * fresh value, and an open file does not keep its group from being removed. Scrapes must not overlap.
 */
export class OpenCounters implements CounterFiles {
  readonly #descriptors = new Map<string, number>()
  readonly #folders = new Map<string, string[]>()
  readonly #used = new Set<string>()
  #hasCheckedDomains = false

  async readFile(path: string): Promise<string> {
    this.#used.add(path)
    const kept = this.#descriptors.get(path)
    const text = kept === undefined ? undefined : await readCounter(kept).catch(ifMissing(undefined))
    if (text !== undefined) return text
    // Its group was removed, and may have been made again.
    this.#close(path)
    if (this.#descriptors.size >= mostOpenFiles) return systemFiles.readFile(path)
    const descriptor = await open(path, 'r')
    this.#descriptors.set(path, descriptor)
    return readCounter(descriptor)
  }

  /** A domain comes and goes with its CPUs, in every group at once, so each scrape lists only one known group. */
  async subfolders(path: string): Promise<string[]> {
    this.#used.add(path)
    const known = this.#folders.get(path)
    if (known && this.#hasCheckedDomains) return known
    this.#hasCheckedDomains ||= known !== undefined
    const found = await systemFiles.subfolders(path)
    if (known && known.join() !== found.join()) this.#folders.clear()
    if (found.length > 0) this.#folders.set(path, found)
    return found
  }

  /** Ends a scrape: closes and forgets what it has not read. Outside a scrape, that is everything. */
  release(): void {
    for (const path of this.#descriptors.keys()) if (!this.#used.has(path)) this.#close(path)
    for (const path of this.#folders.keys()) if (!this.#used.has(path)) this.#folders.delete(path)
    this.#used.clear()
    this.#hasCheckedDomains = false
  }

  #close(path: string): void {
    const descriptor = this.#descriptors.get(path)
    this.#descriptors.delete(path)
    if (descriptor !== undefined) fs.close(descriptor, () => {})
  }
}

async function readCounter(descriptor: number): Promise<string> {
  const buffer = Buffer.allocUnsafe(longestCounter)
  const { bytesRead } = await read(descriptor, buffer, 0, buffer.length, 0)
  return buffer.toString('latin1', 0, bytesRead)
}
