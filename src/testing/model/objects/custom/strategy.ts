import { isFields, valueAt } from '../../../../kube/json.js'
import { Problems } from '../errors.js'
import type { Strategy } from '../strategy.js'
import type { CustomType, Stored } from '../types.js'
import { checkRules, hasAnyRule } from './rules.js'
import { checkRepeats, checkSchema } from './schema.js'

/** After these, a rule might meet a value of a type or a size that it was not compiled for. */
const blocking = /^FieldValue(NotSupported|Required|TooLong|TooMany|TypeInvalid)$/

export function customStrategy({ schema, scale }: CustomType): Strategy<Stored> {
  function checkReplicas(object: Stored, path: string | undefined, problems: Problems): void {
    if (!path) return
    const steps = path.split('.').slice(1)
    const [holder = {}, replicas = 0] = [
      valueAt(object, steps.slice(0, -1)) ?? undefined,
      valueAt(object, steps),
    ]
    if (!isFields(holder) || !Number.isInteger(replicas))
      problems.invalid(path, 0, `${path} accessor error: the value is of another type`)
    else if (Number(replicas) < 0) problems.invalid(path, replicas, 'should be a non-negative integer')
  }

  function checkListsAndRules(object: Stored, problems: Problems, current: Stored | undefined): void {
    const [repeats, earlier] = [new Problems(), new Problems()]
    checkRepeats(object, current, schema, '', repeats)
    // An object that has a repeated item already is excused for all.
    if (repeats.causes.length > 0) checkRepeats(current, undefined, schema, '', earlier)
    if (earlier.causes.length === 0) problems.causes.push(...repeats.causes)
    if (!hasAnyRule(schema)) return
    if (!problems.causes.some(({ reason }) => blocking.test(reason)))
      return checkRules(object, current, schema, '', problems)
    problems.invalid(
      '<nil>',
      null,
      'some validation rules were not checked because the object was invalid; correct the existing errors to complete validation',
    )
  }

  return {
    generation: (object) => ({ ...object, metadata: undefined }),
    check(object, problems, current) {
      checkSchema(object, current, schema, '', problems)
      for (const path of [scale?.specReplicasPath, scale?.statusReplicasPath])
        checkReplicas(object, path, problems)
      checkListsAndRules(object, problems, current)
    },
    checkStatus(object, problems, current) {
      if (object.status !== undefined)
        checkSchema(object.status, current.status, schema.properties?.status ?? {}, 'status', problems)
      checkReplicas(object, scale?.statusReplicasPath, problems)
      checkListsAndRules(object, problems, current)
    },
  }
}
