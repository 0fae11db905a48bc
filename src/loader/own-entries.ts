import { readFileSync } from 'node:fs'
import { dirname, extname, join, sep } from 'node:path'
import { fileURLToPath } from 'node:url'

const ownFile = fileURLToPath(import.meta.url)

/** The folder of the running copy's code. */
export const ownCode = join(dirname(ownFile), '..', sep)

const root = join(ownCode, '..')
const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as {
  exports: Record<string, string | { default?: string }>
}

/** Evenkeel's own tests run its source, and not dist. */
const fileOf = (path: string): string =>
  path.startsWith('./dist/')
    ? join(ownCode, path.slice('./dist/'.length).replace(/\.js$/, extname(ownFile)))
    : join(root, path)

/** The running copy's file for each of `evenkeel`, `evenkeel/kinds` and the other entry points. */
export const ownEntries: ReadonlyMap<string, string> = new Map(
  Object.entries(exports).flatMap(([name, target]) => {
    const path = typeof target === 'string' ? target : target.default
    return path ? [[`evenkeel${name.slice(1)}`, fileOf(path)]] : []
  }),
)
