import { escapeForYaml, stringifyJson } from '../json-text.js'
import { fieldOf } from '../json.js'

// YAML looks no further than this for the colon after a key, unless a question mark comes before the key.
const longestImplicitKey = 1024
// An escape takes up to six characters, and the quotes count too.
const longestSafeKey = 170
const stringWithColon = /"[^"\\]*(?:\\.[^"\\]*)*":?/g

/** The body of an apply, which the server reads as YAML. It is JSON too, unless it has a very long key. */
export function applyText(body: object): string {
  const json = escapeForYaml(stringifyJson(body))
  if (!hasLongKey(body)) return json
  return json.replace(stringWithColon, (token) =>
    token.endsWith(':') && Buffer.byteLength(token) > longestImplicitKey ? `? ${token}` : token,
  )
}

function hasLongKey(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false
  for (const name in value) if (name.length > longestSafeKey || hasLongKey(fieldOf(value, name))) return true
  return false
}
