// JSON Patch (RFC 6902), with the liberties that the API server takes.
import { ApiError } from '../../../failure/api-error.js'
import { equal, isFields, isList, own, type Fields } from '../../../kube/json.js'
import { badRequest } from './errors.js'
import { withField } from './sharing.js'

const mostOperations = 10_000

/** The server does not say which operation failed, or why. */
function fail(): never {
  throw new ApiError({
    code: 422,
    message: 'the server rejected our request due to an error in our request',
    details: {},
  })
}

/** Applies a patch, and leaves both arguments as they were. */
export function jsonPatched(document: unknown, operations: unknown): unknown {
  if (!isList(operations) || !operations.every(isFields))
    throw badRequest(
      'error decoding patch: json: cannot unmarshal object into Go value of type []handlers.jsonPatchOp',
    )
  if (operations.length > mostOperations) {
    const message = `Request entity too large: The allowed maximum operations in a JSON patch is ${mostOperations}, got ${operations.length}`
    throw new ApiError({ code: 413, message })
  }
  return operations.reduce(operated, document)
}

function operated(document: unknown, { op, path, from, value = null }: Fields): unknown {
  const steps = stepsOf(path)
  switch (op) {
    case 'add':
    case 'replace':
      return steps.length === 0 && op === 'replace' ? value : edited(document, steps, op, value)
    case 'remove':
      return edited(document, steps, op)
    case 'copy':
      return edited(document, steps, 'add', valueOf(document, stepsOf(from)))
    case 'move':
      return edited(edited(document, stepsOf(from), 'remove'), steps, 'add', valueOf(document, stepsOf(from)))
    case 'test':
      return equal(valueOf(document, steps), value) ? document : fail()
    default:
      return fail()
  }
}

const stepsOf = (pointer: unknown): string[] =>
  typeof pointer === 'string'
    ? pointer
        .split('/')
        .slice(1)
        .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
    : fail()

/** A negative index counts from the end. */
function indexIn(length: number, step: string): number {
  const index = /^[+-]?\d+$/.test(step) ? Number(step) : fail()
  return index >= length || index < -length ? fail() : index < 0 ? index + length : index
}

/** A missing field of a map that exists reads as null. */
function child(parent: unknown, step: string): unknown {
  if (isList(parent)) return parent[indexIn(parent.length, step)]
  return isFields(parent) ? (own(parent, step) ?? null) : fail()
}

const valueOf = (document: unknown, steps: string[]): unknown => steps.reduce(child, document)

function edited(parent: unknown, [step = fail(), ...rest]: string[], op: string, value?: unknown): unknown {
  if (rest.length > 0) return edited(parent, [step], 'replace', edited(child(parent, step), rest, op, value))
  if (isFields(parent))
    return op === 'remove' && !Object.hasOwn(parent, step) ? fail() : withField(parent, step, value)
  if (!isList(parent)) return fail()
  if (op === 'add')
    return parent.toSpliced(step === '-' ? parent.length : indexIn(parent.length + 1, step), 0, value)
  const index = indexIn(parent.length, step)
  return op === 'remove' ? parent.toSpliced(index, 1) : parent.with(index, value)
}
