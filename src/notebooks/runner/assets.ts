import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const assets = fileURLToPath(new URL('../assets', import.meta.url))

/** Python runs a folder by its `__main__.py`. */
export const runnerFolder = join(assets, 'runner')

/** The runner and the scripts, by file name, for a job's ConfigMap. */
export function readPodFiles(): Record<string, string> {
  const files = [assets, runnerFolder].flatMap((folder) =>
    readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ name }) => [name, readFileSync(join(folder, name), 'utf8')] as const),
  )
  return Object.fromEntries(files)
}
