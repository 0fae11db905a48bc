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

/**
 * The server excuses a stored value that breaks a newer rule while that value is unchanged. A whole object changes
 * with its metadata, so it could never lose a finalizer. A rule on it therefore passes while what it reads is unchanged.
 */
export function ratcheted(rule: ValidationRule): ValidationRule {
  const read = fieldsIn(rule)
  if (read.length === 0 || /\boldSelf\b/.test(`${rule.rule} ${rule.messageExpression}`)) return rule
  const unchanged = ['spec', 'status']
    .filter((name) => read.includes(name))
    .map((name) => [`self.${name}`, `oldSelf.value().${name}`])
    .map(([now, was]) => `(has(${now}) ? has(${was}) && ${now} == ${was} : !has(${was}))`)
  return {
    ...rule,
    // The rule may end in a comment.
    rule: `${['oldSelf.hasValue()', ...unchanged].join(' && ')} || (${rule.rule}${rule.rule.includes('//') ? '\n' : ''})`,
    message: rule.message || `failed rule: ${rule.rule.trim()}`,
    optionalOldSelf: true,
  }
}
