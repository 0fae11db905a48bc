import { fieldOf, isList } from './json.js'

/** The API server reads no longer body, and no flag changes that. */
export const mostBodyBytes = 3 * 2 ** 20

/** No more than the bytes of this value as JSON. Finding it copies nothing. */
export function leastBytes(value: unknown): number {
  if (typeof value === 'string') return value.length + 2
  if (typeof value !== 'object' || value === null) return 0
  let bytes = 0
  if (isList(value)) for (const item of value) bytes += leastBytes(item) + 1
  else {
    for (const name in value) {
      const field = fieldOf(value, name)
      if (field !== undefined) bytes += name.length + leastBytes(field)
    }
  }
  return bytes
}
