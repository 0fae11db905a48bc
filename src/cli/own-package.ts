import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const root = new URL('../../', import.meta.url)
const manifest = JSON.parse(readFileSync(new URL('package.json', root), 'utf8')) as {
  version: string
}

/** The copy of Evenkeel that is running. */
export const ownPackage = { ...manifest, directory: fileURLToPath(root) }
