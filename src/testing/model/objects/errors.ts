import { ApiError } from '../../../failure/api-error.js'
import { stringifyJson } from '../../../kube/json-text.js'

export interface Cause {
  reason: string
  message: string
  field: string
}

export const badRequest = (message: string): ApiError => new ApiError({ code: 400, message })

/** The server passes on an error that is no Status with this code, and with no reason. */
export const serverError = (message: string): ApiError => new ApiError({ code: 500, message })

export function invalid(
  { group, kind }: { group: string; kind: string },
  name: string,
  causes: Cause[],
): ApiError {
  const lines = [...new Set(causes.map(({ field, message }) => `${field}: ${message}`))]
  const problems = lines.length === 1 ? lines.join() : `[${lines.join(', ')}]`
  return new ApiError({
    code: 422,
    message: `${group ? `${kind}.${group}` : kind} ${quoted(name)} is invalid: ${problems}`,
    details: { name: name || undefined, group: group || undefined, kind: kind || undefined, causes },
  })
}

export const quoted = (value: unknown): string => stringifyJson(value ?? null)

/** Collects what is wrong with an object, in the server's words. */
export class Problems {
  readonly causes: Cause[] = []

  add(reason: string, field: string, ...parts: (string | undefined)[]): void {
    this.causes.push({ reason, message: parts.filter(Boolean).join(': '), field })
  }

  required(field: string, detail?: string): void {
    this.add('FieldValueRequired', field, 'Required value', detail)
  }

  invalid(field: string, value: unknown, detail: string): void {
    this.add('FieldValueInvalid', field, 'Invalid value', quoted(value), detail)
  }

  forbidden(field: string, detail: string): void {
    this.add('FieldValueForbidden', field, 'Forbidden', detail)
  }

  duplicate(field: string, value: unknown): void {
    this.add('FieldValueDuplicate', field, 'Duplicate value', quoted(value))
  }

  notFound(field: string, value: unknown): void {
    this.add('FieldValueNotFound', field, 'Not found', quoted(value))
  }

  unsupported(field: string, value: unknown, supported: readonly unknown[]): void {
    const values = supported.map((each) => quoted(typeof each === 'string' ? each : quoted(each))).join(', ')
    this.add(
      'FieldValueNotSupported',
      field,
      'Unsupported value',
      quoted(value),
      `supported values: ${values}`,
    )
  }

  tooLong(field: string, most: number): void {
    this.add(
      'FieldValueTooLong',
      field,
      'Too long',
      `may not be more than ${most} byte${most === 1 ? '' : 's'}`,
    )
  }

  tooMany(field: string, count: number, most: number): void {
    const detail = `must have at most ${most} item${most === 1 ? '' : 's'}`
    this.add('FieldValueTooMany', field, 'Too many', String(count), detail)
  }
}

/** A value does not fit its type. Each verb reports that under a code of its own. */
export class DecodingError extends Error {}
