// Parameters from the command line. YAML integers are read as bigints, so every number here is a float.
import { readFileSync } from 'node:fs'
import { isScalar, parse, parseDocument, type SchemaOptions } from 'yaml'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { decodeText } from '../../kube/text.js'

/** JSON as Python writes it. As YAML, `NaN` would be text, and a `//` comment would be part of the next key. */
const pythonJson: SchemaOptions = {
  schema: 'json',
  customTags: (tags) => [
    { tag: 'tag:yaml.org,2002:float', default: true, test: /^(NaN|-?Infinity)$/, resolve: Number },
    ...tags,
  ],
}

/** The parameters as the runner's JSON. A later file wins over an earlier one, and an assignment over all files. */
export function parametersJson(files: readonly string[], assignments: readonly string[]): string {
  return toJson(Object.fromEntries([...files.flatMap(readParameters), ...assignments.map(parseAssignment)]))
}

function readParameters(file: string): [string, unknown][] {
  try {
    // YAML lets a carriage return alone end a line, but its parser does not.
    const text = decodeText(readFileSync(file)).replace(/\r\n?/g, '\n')
    const schema = /\.json$/i.test(file) ? pythonJson : { merge: true }
    const values: unknown = parse(text, { ...schema, intAsBigInt: true }) ?? {}
    if (typeof values !== 'object' || values === null || Array.isArray(values))
      throw new Error('it is not a mapping')
    return Object.entries(values)
  } catch (cause) {
    const fix = 'It must be YAML or JSON, with lines such as "alpha: 0.5".'
    throw new UsageError(`Cannot read the parameters in ${file}: ${messageOf(cause).trim()}\n${fix}`, {
      cause,
    })
  }
}

function parseAssignment(assignment: string): [string, unknown] {
  const [, name, text] = /^([^=]+)=(.*)$/s.exec(assignment) ?? []
  if (name === undefined || text === undefined)
    throw new UsageError(`--parameter ${assignment} has no name or no value. Write NAME=VALUE.`)
  // Only a value that is one scalar from end to end, so that "1 # of 3", "[a" or "| x" stays as it was typed.
  const { contents, errors } = parseDocument(text, { intAsBigInt: true })
  if (errors.length > 0 || !isScalar(contents) || contents.range[0] > 0 || contents.range[1] < text.length)
    return [name, text]
  return [name, typeof contents.value !== 'string' || /^["']/.test(text) ? contents.value : text]
}

/** JSON as Python reads it: with large integers, `1.0` as a float, `NaN` and `Infinity`. */
function toJson(value: unknown): string {
  if (typeof value === 'bigint') return String(value)
  if (typeof value === 'number') return String(value).replace(/^-?\d+$/, '$&.0')
  if (Array.isArray(value)) return `[${value.map(toJson).join()}]`
  if (typeof value !== 'object' || value === null || value instanceof Date) return JSON.stringify(value)
  const fields = Object.entries(value).map(([name, item]) => `${JSON.stringify(name)}:${toJson(item)}`)
  return `{${fields.join()}}`
}
