// What is nested too deeply for our recursive code passes through it as text. So such an object can still be
// compared, converted and deleted.
// eslint-disable-next-line no-restricted-imports -- No result shows the mark, and a tenant must not be able to guess it.
import { randomUUID } from 'node:crypto'
import { maxDepth } from '../../base/limits.js'
import { parseJson, stringifyJson } from '../../kube/json-text.js'
import { JsonCutter } from './json-cutter.js'

const mark = randomUUID()
const folded = new RegExp(`(?<!\\\\)"${mark}([^"\\\\]*)"`, 'g')

// More than fit in the 1.5 MiB that etcd stores of an object.
const mostValuesOfObject = 1_000_000

export const tooDeep = `it is nested more than ${maxDepth} levels deep. Flatten it, or store that part as text`

/** For JSON that holds this many `objects`, inside this many `levels`. */
export const foldingCutter = ({ levels = 0, objects = 1, mostKeys = Infinity } = {}): JsonCutter =>
  new JsonCutter({
    depth: levels + maxDepth + 1,
    standIn: (part) => `"${mark}${part.toString('base64')}"`,
    mostValues: objects * mostValuesOfObject,
    mostKeys,
  })

export function parseFolding(json: Buffer, levels = 0): unknown {
  const cutter = foldingCutter({ levels })
  cutter.push(json)
  return parseJson(cutter.end())
}

export const holdsFolded = (value: unknown): boolean => stringifyJson(value).includes(mark)

/** Throws if a folded part has become part of a longer text, which cannot be undone. */
export function stringifyUnfolding(value: unknown): Buffer {
  const json = stringifyJson(value).replace(folded, (_, part: string) =>
    Buffer.from(part, 'base64').toString(),
  )
  if (json.includes(mark)) throw new Error(tooDeep)
  return Buffer.from(json)
}
