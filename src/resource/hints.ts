import { z } from 'zod'
import { clone, equal, isFields } from '../kube/json.js'
import type { ValidationRule } from './annotations.js'
import { validations } from './open-api.js'

/** What `.meta()` says about a schema's CRD. */
export interface Hints {
  description?: string
  rules: ValidationRule[]
  listMapKeys?: string[]
  /** The maximums, and the other keys that start with `x-kubernetes-`. */
  extensions: Record<string, unknown>
  /** `rules` holds something that is not a rule. */
  malformed?: boolean
  /** What the user is told if the schema becomes part of a CRD. */
  warnings: string[]
}

/** The maximums that `.meta()` may set, each with the type that it is for. */
export const maximums = new Map(Object.entries({ maxProperties: 'object', maxLength: 'string' }))
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) >= 0

const warningsKey = 'x-evenkeel-warnings'
const zodKeys = ['id', 'title', 'description', 'deprecated', 'example', 'examples']
const ruleKeys = ['message', 'messageExpression', 'fieldPath', 'reason', 'optionalOldSelf']
const likeRules = /^(cel|(cel.?)?rules?|(x.?)?(kubernetes.?)?validations?)$/i
const likeListMapKeys = /^(x.?kubernetes.?)?list.?map.?keys?$/i

/**
 * Reads every `.meta()` of a schema. zod lets a later key replace an earlier one, but rules add up. Its types allow any
 * key, so one that is plainly meant as a hint is read as that hint, and any other gets a warning.
 */
export function hintsOf(schema: z.core.$ZodType): Hints {
  const { parent } = schema._zod
  const hints: Hints = parent ? hintsOf(parent) : { rules: [], extensions: {}, warnings: [] }
  const meta = z.globalRegistry.get(schema) ?? {}
  for (const [key, value] of Object.entries(meta)) {
    if (value === undefined || zodKeys.includes(key) || ruleKeys.includes(key)) continue
    const values = [value].flat()
    const rules = rulesIn(meta, key, values)
    const warn = (problem: string) => hints.warnings.push(`The key "${key}" in .meta() ${problem}`)
    if (key === warningsKey) hints.warnings.push(...values.map(String))
    else if (rules) {
      hints.rules.push(...rules)
      if (key !== 'rules' && key !== validations) warn("is read as rules. Write rules: [{ rule: '…' }].")
    } else if (key === 'rules') hints.malformed = true
    else if (likeListMapKeys.test(key)) {
      hints.listMapKeys = values.map(String)
      if (key !== 'listMapKeys' && key !== 'x-kubernetes-list-map-keys')
        warn('is read as listMapKeys. Rename it.')
    } else if (key.startsWith('x-kubernetes-') || (maximums.has(key) && isCount(value)))
      hints.extensions[key] = value
    else if (!key.startsWith('x-'))
      warn('has no effect on the CRD. Use rules or listMapKeys, or start a key of your own with "x-".')
  }
  return { ...hints, description: meta.description, rules: distinct(hints.rules) }
}

/** Undefined if the key does not hold rules. */
function rulesIn(meta: z.core.GlobalMeta, key: string, values: unknown[]): ValidationRule[] | undefined {
  const beside = Object.fromEntries(Object.entries(meta).filter(([name]) => ruleKeys.includes(name)))
  const rules = values.map((rule) =>
    typeof rule === 'string' && likeRules.test(key) ? { ...beside, rule } : rule,
  )
  return rules.every(isRule) && (rules.length > 0 || likeRules.test(key)) ? rules : undefined
}

const isRule = (value: unknown): value is ValidationRule => isFields(value) && typeof value.rule === 'string'

/** The `.meta()` that says these hints. */
export const metaOf = ({ rules, listMapKeys, extensions, warnings }: Hints): z.core.GlobalMeta =>
  clone({
    ...extensions,
    listMapKeys,
    rules: rules.length > 0 ? distinct(rules) : undefined,
    [warningsKey]: warnings.length > 0 ? distinct(warnings) : undefined,
  })

export const distinct = <T>(list: readonly T[]): T[] =>
  list.filter((item, index) => list.findIndex((other) => equal(item, other)) === index)
