import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { isFields, isList, type Fields } from '../kube/json.js'
import type { Manifest } from '../kube/kind.js'
import { decodeText } from '../kube/text.js'
import { readYaml } from '../kube/yaml/read.js'
import { messageOf, UsageError } from '../base/usage-error.js'

/** An object of any kind, as a YAML file has it. */
export interface AnyManifest extends Manifest {
  apiVersion: string
  kind: string
  [field: string]: unknown
}

const origins = new WeakMap<object, string>()

/** The file that an object was read from, if it was. */
export const originOf = (manifest: AnyManifest): string | undefined => origins.get(manifest)

export const isManifestFile = (name: string): boolean =>
  /^(?!\.|kustomization\.).*\.(ya?ml|json)$/i.test(name)

/**
 * Reads YAML or JSON files, and the ones directly inside folders in order of name. A file may hold several
 * documents and `List`s.
 *
 * @example
 * const manifests = readManifests(['deploy/samples', 'extra.yaml'])
 */
export function readManifests(paths: readonly string[]): AnyManifest[] {
  return paths.flatMap((path) => {
    const manifests = filesAt(path).flatMap(readFile)
    if (manifests.length > 0) return manifests
    throw new UsageError(`${path} holds no object. Give a .yaml, .yml or .json file, or a folder of them.`)
  })
}

function filesAt(path: string): string[] {
  const found = statSync(path, { throwIfNoEntry: false })
  if (!found) throw new UsageError(`${path} does not exist. Give a YAML or JSON file, or a folder of them.`)
  if (!found.isDirectory()) return [path]
  return readdirSync(path, { withFileTypes: true })
    .filter((entry) => !entry.isDirectory() && isManifestFile(entry.name))
    .map(({ name }) => join(path, name))
    .sort()
}

function readFile(path: string): AnyManifest[] {
  try {
    const manifests = manifestsIn(decodeText(readFileSync(path)))
    for (const manifest of manifests) origins.set(manifest, path)
    return manifests
  } catch (error) {
    throw new UsageError(`Cannot read ${path}: ${messageOf(error)}.`)
  }
}

export const manifestsIn = (text: string): AnyManifest[] =>
  documentsIn(text).flatMap((document, index) => objectsIn(document, `document ${index + 1}`))

export function documentsIn(text: string): unknown[] {
  try {
    // kubectl ends a manifest's last line, which matters to a block of text there.
    return readYaml(/[\r\n]$/.test(text) ? text : `${text}\n`)
  } catch (cause) {
    throw new Error(`${messageOf(cause)}. Fix the YAML or JSON there`, { cause })
  }
}

function objectsIn(value: unknown, where: string): AnyManifest[] {
  if (value === null || value === undefined) return []
  const items = isFields(value) ? itemsOf(value) : value
  if (isList(items)) return items.flatMap((item, index) => objectsIn(item, `item ${index + 1} of ${where}`))
  if (isManifest(value)) return [value]
  throw new Error(
    `${where} is not a Kubernetes object. Give it an apiVersion, a kind and a metadata.name, as text`,
  )
}

/** The items of a list such as a `ConfigMapList` may leave their kind to it. */
function itemsOf({ apiVersion, kind, items }: Fields): unknown {
  if (typeof kind !== 'string' || !kind.endsWith('List')) return undefined
  if (!isList(items)) return items === null ? [] : undefined
  if (kind === 'List') return items
  return items.map((item) => (isFields(item) ? { apiVersion, kind: kind.slice(0, -4), ...item } : item))
}

export const isManifest = (value: unknown): value is AnyManifest =>
  isFields(value) &&
  isFields(value.metadata) &&
  [value.apiVersion, value.kind, value.metadata.name ?? value.metadata.generateName].every(
    (field) => typeof field === 'string',
  )
