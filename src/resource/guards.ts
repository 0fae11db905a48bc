import type { ValidationRule } from './annotations.js'
import { fieldNamed } from './cel/types.js'

/** The fields of its own object that a rule names. */
export const fieldsIn = ({ rule, messageExpression = '', fieldPath = '' }: ValidationRule): string[] =>
  [...`${rule} ${messageExpression} self${fieldPath}`.matchAll(/\b(?:self|oldSelf)\.\??(\w+)/g)].map(
    ([, identifier = '']) => fieldNamed(identifier),
  )

/** To read an absent field is an error in CEL. So a rule passes while a field that has become optional is absent. */
export function guarded(rule: ValidationRule, becameOptional: (name: string) => boolean): ValidationRule {
  const guards = [...rule.rule.matchAll(/\b(?:self|oldSelf)\.(\w+)/g)].flatMap(([read, identifier = '']) =>
    becameOptional(fieldNamed(identifier)) && !rule.rule.includes(`has(${read})`) ? `!has(${read})` : [],
  )
  return guards.length > 0 ? { ...rule, rule: [...new Set(guards), `(${rule.rule})`].join(' || ') } : rule
}
