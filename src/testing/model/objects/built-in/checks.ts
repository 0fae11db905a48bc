// Checks that several kinds share.
import { isIP } from 'node:net'
import { equal, isFields, isList, own } from '../../../../kube/json.js'
import type { LabelSelector } from '../../../../kube/selector.js'
import type { Problems } from '../errors.js'
import { checkLabels } from '../metadata.js'
import { checkName, labelValue, portName, qualifiedName } from '../names.js'
import { nanosOf } from '../quantity.js'
import { shapeAt, type Shape } from '../shapes.js'
import { NotModelled } from '../types.js'

export function checkImmutable(value: unknown, before: unknown, field: string, problems: Problems): void {
  if (!equal(value, before)) problems.invalid(field, value, 'field is immutable')
}

/** Checks some fields of a struct at `path`. */
export function checkNotNegative<T extends object>(
  struct: T | undefined,
  names: readonly (keyof T & string)[],
  path: string,
  problems: Problems,
): void {
  for (const name of names)
    if (Number(struct?.[name]) < 0)
      problems.invalid(`${path}.${name}`, struct?.[name], 'must be greater than or equal to 0')
}

/** What becomes of such a field differs from cluster to cluster. */
export function checkNotGated(value: unknown, what: string): void {
  if (value !== undefined) throw new NotModelled(`${what}, which is behind a feature gate`)
}

export function checkOneOf(
  value: string | undefined,
  known: readonly string[],
  field: string,
  problems: Problems,
): void {
  if (value !== undefined && !known.includes(value)) problems.unsupported(field, value, known)
}

export function checkAddress(text: string, field: string, problems: Problems): void {
  if (!isIP(text))
    problems.invalid(field, text, 'must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)')
}

export function checkCidr(text: string, field: string, problems: Problems): void {
  const [, address = '', bits] = /^(.*)\/(\d+)$/.exec(text) ?? []
  if (!isIP(address) || Number(bits) > (isIP(address) === 4 ? 32 : 128))
    problems.invalid(field, text, 'must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)')
}

export function checkPort(port: number | string | undefined, field: string, problems: Problems): void {
  if (typeof port === 'string') checkName(port, portName, field, problems)
  else if (port !== undefined && (port < 1 || port > 65535))
    problems.invalid(field, port, 'must be between 1 and 65535, inclusive')
}

export function checkCountOrPercent(
  value: number | string | undefined,
  field: string,
  problems: Problems,
  isCapped = true,
): void {
  if (typeof value === 'number' && value < 0)
    problems.invalid(field, value, 'must be greater than or equal to 0')
  if (typeof value !== 'string') return
  if (!/^\d+%$/.test(value))
    problems.invalid(
      field,
      value,
      "a valid percent string must be a numeric string followed by an ending '%' (e.g. '1%',  or '93%', regex used for validation is '[0-9]+%')",
    )
  else if (isCapped && parseInt(value) > 100) problems.invalid(field, value, 'must not be greater than 100%')
}

export const amountOf = (quantity: string): bigint => nanosOf(quantity) ?? 0n

/** Returns whether the selector is valid. */
export function checkSelector(
  selector: LabelSelector | null | undefined,
  field: string,
  problems: Problems,
): boolean {
  const found = problems.causes.length
  checkLabels(selector?.matchLabels, `${field}.matchLabels`, problems)
  selector?.matchExpressions?.forEach(({ key, operator, values }, index) => {
    const path = `${field}.matchExpressions[${index}]`
    if (operator === 'In' || operator === 'NotIn') {
      if (!values) problems.required(`${path}.values`, "must be specified when `operator` is 'In' or 'NotIn'")
    } else if (operator !== 'Exists' && operator !== 'DoesNotExist')
      problems.invalid(`${path}.operator`, operator, 'not a valid selector operator')
    else if (values)
      problems.forbidden(
        `${path}.values`,
        "may not be specified when `operator` is 'Exists' or 'DoesNotExist'",
      )
    checkName(key, qualifiedName, `${path}.key`, problems)
    values?.forEach((value, at) => checkName(value, labelValue, `${path}.values[${at}]`, problems))
  })
  return problems.causes.length === found
}

/** The kinds that have these structs check them in their own words. */
const checkedByKind = /Strategy$|Status$|^ObjectMeta$|^HTTPIngressPath$|^PersistentVolumeClaimSpec$/

/** Checks each field for which OpenAPI lists the values, unless it is shared with `before`. */
export function checkEnums(
  value: unknown,
  before: unknown,
  shape: Shape,
  field: string,
  problems: Problems,
): void {
  if (value === before) return
  if (isList(value)) {
    const items = shape.enum ? { type: 'string', enum: shape.enum } : shape.items
    if (items?.fields ?? items?.enum)
      value.forEach((item, index) =>
        checkEnums(item, isList(before) ? before[index] : undefined, items, `${field}[${index}]`, problems),
      )
  } else if (isFields(value)) {
    if (!shape.fields || checkedByKind.test(shape.name ?? '')) return
    for (const name in value) {
      const inner = shapeAt(shape, name)
      if (inner && (inner.enum ?? typeof value[name] === 'object'))
        checkEnums(
          value[name],
          isFields(before) ? own(before, name) : undefined,
          inner,
          field ? `${field}.${name}` : name,
          problems,
        )
    }
  } else if (typeof value === 'string' && value && shape.enum?.includes(value) === false)
    problems.unsupported(field, value, shape.enum)
}
