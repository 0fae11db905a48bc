// zod forgets `.meta()` on `.extend()` and its relatives, and keeps no link to the schema that they started from. So a
// schema that is given CRD hints gets versions of those methods that pass the hints on. Other schemas are not touched.
import { z } from 'zod'
import { fieldOf, own } from '../kube/json.js'
import { earlyObjects } from './early-hints.js'
import { fieldsIn, guarded } from './guards.js'
import { hintsOf, metaOf } from './hints.js'

type Schema = z.core.$ZodType

const derivations =
  'check extend safeExtend merge pick omit partial exactPartial required strict strip loose passthrough catchall'.split(
    ' ',
  )

/** From now on, a schema's hints reach the schemas that are derived from it. */
export function keepHintsInDerivedSchemas(): void {
  const registry = z.globalRegistry
  const add = registry.add.bind(registry)
  registry.add = (schema, meta) => {
    add(schema, meta)
    passHintsOn(schema)
    return registry
  }
  for (const schema of earlyObjects) passHintsOn(schema)
}

function passHintsOn(schema: Schema): void {
  const { rules, listMapKeys, extensions } = hintsOf(schema)
  if (rules.length === 0 && !listMapKeys && Object.keys(extensions).length === 0) return
  for (const name of derivations) {
    const derive = fieldOf(schema, name)
    if (typeof derive !== 'function') continue
    const value = (...args: unknown[]): unknown => {
      const derived: unknown = derive.apply(schema, args)
      const sources = name === 'merge' ? [schema, args[0]] : [schema]
      if (isSchema(derived)) for (const source of sources.filter(isSchema)) inherit(derived, source)
      return derived
    }
    Object.defineProperty(schema, name, { value, configurable: true, writable: true })
  }
}

const isSchema = (value: unknown): value is Schema => value instanceof z.core.$ZodType

function inherit(derived: Schema, source: Schema): void {
  const [before, after] = [shapeOf(source), shapeOf(derived)]
  const { rules, extensions, listMapKeys, warnings } = hintsOf(source)
  const hints = hintsOf(derived)
  for (const rule of rules) {
    const gone = fieldsIn(rule).find((name) => own(before, name) && !own(after, name))
    if (gone) warnings.push(`The rule "${rule.rule}" is left out, since the field ${gone} was removed.`)
    else hints.rules.push(guarded(rule, (name) => isOptional(after, name) && !isOptional(before, name)))
  }
  z.globalRegistry.add(
    derived,
    metaOf({
      rules: hints.rules,
      listMapKeys,
      extensions: { ...hints.extensions, ...extensions },
      warnings: [...hints.warnings, ...warnings],
    }),
  )
}

type Shape = Partial<z.core.$ZodShape>

const shapeOf = (schema: Schema): Shape => (schema instanceof z.core.$ZodObject ? schema._zod.def.shape : {})

const isOptional = (shape: Shape, name: string): boolean => shape[name]?._zod?.optout === 'optional'
