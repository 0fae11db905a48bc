// A module of schemas may run before Evenkeel does. What it derives from a schema then has none of that one's hints,
// and no link to it. So we look for the schemas that have hints already, and refuse one that seems to have lost some.
import { inspect } from 'node:util'
import { z } from 'zod'
import { UsageError } from '../base/usage-error.js'
import { equal, fieldOf } from '../kube/json.js'
import { fieldsIn } from './guards.js'
import { hintsOf, type Hints } from './hints.js'

type Schema = z.core.$ZodType

/** The objects that had been given `.meta()` when Evenkeel was imported. */
export const earlyObjects: readonly z.core.$ZodObject[] = keysOf(fieldOf(z.globalRegistry, '_map')).filter(
  (key) => key instanceof z.core.$ZodObject,
)

/** zod's registry is a WeakMap. Only `inspect` can list one, and it asks each key how it would like to be shown. */
function keysOf(map: unknown): unknown[] {
  const list = (depth: number) => inspect(map, { showHidden: true, depth, maxArrayLength: null })
  if (!list(0).includes('=>')) return []
  const keys: unknown[] = []
  function value(this: unknown): unknown {
    return this === map ? map : keys.push(this)
  }
  // The schemas may be of another copy of zod, and so have no other prototype in common.
  Reflect.defineProperty(Object.prototype, inspect.custom, { value, configurable: true })
  try {
    list(1)
  } finally {
    Reflect.deleteProperty(Object.prototype, inspect.custom)
  }
  return keys
}

/** Throws if an object lacks a rule of an earlier one, although it has the very fields which that rule reads. */
export function checkNoRuleIsLost(schema: z.core.$ZodObject, { rules }: Hints, path: string): void {
  const { shape } = schema._zod.def
  for (const source of earlyObjects) {
    if (source._zod.def === schema._zod.def) continue
    const before = source._zod.def.shape
    // `.pick()` and `.omit()` leave `checks` in the definition, and any other method keeps every field.
    if (!('checks' in schema._zod.def) && !Object.keys(before).every((name) => name in shape)) continue
    const isShared = (name: string) => unwrapped(shape[name]) === unwrapped(before[name])
    const lost = hintsOf(source).rules.find((rule) => {
      const read = fieldsIn(rule).filter((name) => before[name])
      const isKept = rules.some((kept) => equal(kept, rule) || kept.rule.endsWith(`(${rule.rule})`))
      return !isKept && (read.length > 0 ? read : Object.keys(before)).every(isShared)
    })
    if (lost && Object.keys(before).length > 0) {
      throw new UsageError(
        `${path} has the fields of a schema with the rule "${lost.rule}", but not the rule. Evenkeel can pass a rule on only once it is imported, so start the module that makes them with: import 'evenkeel'`,
      )
    }
  }
}

/** `.partial()` and `.required()` wrap each field. */
const unwrapped = (field: Schema | undefined): Schema | undefined =>
  field instanceof z.core.$ZodOptional || field instanceof z.core.$ZodNonOptional
    ? unwrapped(field._zod.def.innerType)
    : field
