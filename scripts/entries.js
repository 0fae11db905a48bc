import { readFileSync } from 'node:fs'

/** @type {{ exports: Record<string, string | Partial<Entry>> }} */
const { exports } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'))

/** @typedef {{ name: string, types: string, require: string, default: string }} Entry */

/** The package's entry points that hold code, each with its name in `exports` and its files. */
export const entries = Object.entries(exports).flatMap(([name, files]) =>
  typeof files === 'object' && files.default ? [/** @type {Entry} */ ({ name, ...files })] : [],
)
