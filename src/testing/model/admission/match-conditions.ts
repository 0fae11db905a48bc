import { Environment, type Optional, type ParseResult } from '@marcbachmann/cel-js'
import { messageOf } from '../../../base/usage-error.js'
import { equal, isFields, isList } from '../../../kube/json.js'
import { NotModelled } from '../objects/types.js'
import type { AdmissionRequest } from './request.js'

let environment: Environment | undefined
const programs = new Map<string, ParseResult>()

function newEnvironment(): Environment {
  const options = { enableOptionalTypes: true, homogeneousAggregateLiterals: false }
  return new Environment(options)
    .registerVariable('object', 'dyn')
    .registerVariable('oldObject', 'dyn')
    .registerVariable('request', 'dyn')
    .registerOperator('optional<dyn> == optional<dyn>', (a: Optional, b: Optional) =>
      a.hasValue() && b.hasValue() ? equal(a.value(), b.value()) : a.hasValue() === b.hasValue(),
    )
}

/** CEL's integers are bigints, and a field that is undefined must be absent. */
function forCel(value: unknown): unknown {
  if (isList(value)) return value.map(forCel)
  if (!isFields(value)) return Number.isInteger(value) ? BigInt(value as number) : value
  const present = Object.entries(value).filter(([, field]) => field !== undefined)
  return Object.fromEntries(present.map(([name, field]) => [name, forCel(field)]))
}

/** The errors that a real server would have too. Any other may be a function that the library lacks. */
const faultsOfData = /^(no such key|division by zero|modulo by zero)/i

/** Whether every condition is true. One that is false outweighs the error of another. */
export function holds(conditions: { expression: string }[], request: AdmissionRequest): boolean | Error {
  if (conditions.length === 0) return true
  const { object, oldObject, ...rest } = request
  const variables = { object: forCel(object), oldObject: forCel(oldObject), request: forCel(rest) }
  let failure: Error | undefined
  for (const { expression } of conditions) {
    try {
      const program = programs.get(expression) ?? (environment ??= newEnvironment()).parse(expression)
      programs.set(expression, program)
      if (program(variables) === false) return false
    } catch (error) {
      const [problem = ''] = messageOf(error).split('\n')
      if (!faultsOfData.test(problem)) throw new NotModelled(`the match condition ${expression} (${problem})`)
      const words = problem.charAt(0).toLowerCase() + problem.slice(1)
      failure ??= new Error(`expression '${expression}' resulted in error: ${words}`)
    }
  }
  return failure ?? true
}
