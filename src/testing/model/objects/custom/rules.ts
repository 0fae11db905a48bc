// The CEL rules of a CRD's schema.
import { isFields, isList, own } from '../../../../kube/json.js'
import type { ValidationRule } from '../../../../resource/annotations.js'
import { childNamed, hasRules, validations, type OpenApiSchema } from '../../../../resource/open-api.js'
import { quoted, type Problems } from '../errors.js'
import { NotModelled } from '../types.js'
import { evaluate } from './cel.js'
import { earlierItems, isUnchanged, within } from './schema.js'

const rulesBelow = new WeakMap<OpenApiSchema, boolean>()

export function hasAnyRule(schema: OpenApiSchema): boolean {
  let known = rulesBelow.get(schema)
  if (known === undefined) rulesBelow.set(schema, (known = hasRules(schema)))
  return known
}

/** `isExcused` is for the items of a list without keys, which have no `before` but may be in an unchanged list. */
export function checkRules(
  value: unknown,
  before: unknown,
  schema: OpenApiSchema,
  field: string,
  problems: Problems,
  isExcused = false,
): void {
  if (value === null || !hasAnyRule(schema)) return
  isExcused ||= isUnchanged(value, before, schema)
  for (const rule of schema[validations] ?? []) {
    const isTransition = /\boldSelf\b/.test(rule.rule)
    if (isTransition ? (before ?? null) !== null || rule.optionalOldSelf : !isExcused)
      checkRule(rule, value, before ?? undefined, schema, field, problems)
  }
  if (isList(value)) {
    const { items = {} } = schema
    const earlier = earlierItems(before, schema)
    value.forEach((item, index) =>
      checkRules(item, earlier(item), items, `${field}[${index}]`, problems, isExcused),
    )
  } else if (isFields(value)) {
    for (const name in value) {
      const inner = childNamed(schema, name)
      const path = schema.properties ? within(field, name) : `${field}[${name}]`
      if (inner)
        checkRules(
          value[name],
          isFields(before) ? own(before, name) : undefined,
          inner,
          path,
          problems,
          isExcused,
        )
    }
  }
}

function checkRule(
  rule: ValidationRule,
  self: unknown,
  oldSelf: unknown,
  schema: OpenApiSchema,
  field: string,
  problems: Problems,
): void {
  const run = (expression: string) => {
    const outcome = evaluate(expression, schema, self, oldSelf, rule.optionalOldSelf)
    if ('unknown' in outcome)
      throw new NotModelled(`the CEL expression ${quoted(expression)}: ${outcome.unknown}`)
    return outcome
  }
  const outcome = run(rule.rule)
  const stated = rule.message?.trim()
  if ('error' in outcome)
    return problems.invalid(
      field || '<nil>',
      schema.type,
      `${outcome.error} evaluating rule: ${stated || rule.rule.trim()}`,
    )
  if (outcome.value === true) return
  const made = rule.messageExpression ? run(rule.messageExpression) : undefined
  const text =
    made &&
    'value' in made &&
    typeof made.value === 'string' &&
    !made.value.includes('\n') &&
    made.value.trim()
  const message = text || stated || `failed rule: ${rule.rule.trim()}`
  const path = (field + (rule.fieldPath ?? '').replace(/\['(.*?)'\]/g, '[$1]')).replace(/^\./, '') || '<nil>'
  const shown = quoted(schema.type ?? '')
  if (rule.reason === 'FieldValueForbidden') problems.forbidden(path, message)
  else if (rule.reason === 'FieldValueRequired') problems.required(path, message)
  else if (rule.reason === 'FieldValueDuplicate') problems.add(rule.reason, path, 'Duplicate value', shown)
  else problems.add('FieldValueInvalid', path, 'Invalid value', shown, message)
}
