// Runs notebooks on this machine, in a folder that goes when the test file ends.
import { validateNotebook } from 'evenkeel/notebooks'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll } from 'vitest'
import { notebook } from './documents.js'
import { pathWithPython } from './python.js'

export const folder = mkdtempSync(join(tmpdir(), 'evenkeel-runner-'))
export const env = { ...process.env, PATH: pathWithPython, IPYTHONDIR: join(folder, 'ipython') }
afterAll(() => rmSync(folder, { recursive: true }))

let saved = 0
export function save(content: string | Buffer) {
  const file = join(folder, `${saved++}.ipynb`)
  writeFileSync(file, content)
  return file
}
export const run = (cells, options = {}) => validateNotebook(save(notebook(cells)), { env, ...options })
export const statuses = ({ results }) => results.map(({ status }) => status)

/** Runs with its own saved outputs as the golden copy. */
export function check(content: string | Buffer, comparison = {}) {
  const file = save(content)
  return validateNotebook(file, { env, golden: file, comparison })
}
