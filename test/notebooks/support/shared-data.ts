import { existsSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

/** A folder of other projects' samples beside the checkout, or undefined if it is not there. */
export function sharedData(name: string) {
  const folder = fileURLToPath(new URL(`../../../../shared/data/${name}`, import.meta.url))
  return existsSync(folder) ? folder : undefined
}
