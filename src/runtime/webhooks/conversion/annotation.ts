import { stringifyJson } from '../../../kube/json-text.js'
import { isFields, type Fields } from '../../../kube/json.js'
import type { ObjectMeta } from '../../../kube/kind.js'
import { holdsFolded, parseFolding } from '../deep-parts.js'

/** Holds, by version, what an object had there and this version cannot express. Stored objects have it, so it stays. */
export const lostFieldsAnnotation = 'evenkeel.dev/lost-fields'

/** Stands in the annotation for fields that did not fit. */
export const tooLarge = 'too large'

// The API server's limit for all of an object's annotations. One converted object over it would fail a whole list.
const mostAnnotationBytes = 256 * 1024

// The version, and `original` or `converted`.
const levelsAroundFields = 2

type Metadata = Partial<ObjectMeta>

export function readLostFields({ annotations }: Metadata): Fields {
  try {
    const json = Buffer.from(annotations?.[lostFieldsAnnotation] ?? '{}')
    const remembered = json.length <= mostAnnotationBytes && parseFolding(json, levelsAroundFields)
    return isFields(remembered) && !holdsFolded(remembered) ? remembered : {}
  } catch {
    // Anyone can edit an annotation.
    return {}
  }
}

export function withLostFields(metadata: Metadata, remembered: Fields): Metadata {
  const others = Object.entries(metadata.annotations ?? {}).filter(([name]) => name !== lostFieldsAnnotation)
  const versions = Object.keys(remembered)
  const marks = Object.fromEntries(versions.map((version) => [version, tooLarge]))
  const fitting = (versions.length > 0 ? [remembered, marks] : [])
    .filter((value) => !holdsFolded(value))
    .map((value): [string, string][] => [...others, [lostFieldsAnnotation, stringifyJson(value)]])
    .find((entries) => Buffer.byteLength(entries.flat().join('')) <= mostAnnotationBytes)
  const entries = fitting ?? others
  return { ...metadata, annotations: entries.length > 0 ? Object.fromEntries(entries) : undefined }
}

export const explainTooLarge = (version: string): string =>
  `the fields that only ${version} has do not fit in the 256 KiB that annotations may have, so this write would lose them`
