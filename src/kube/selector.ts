import { UsageError } from '../base/usage-error.js'

/** A label selector as Kubernetes objects hold it. */
export interface LabelSelector {
  matchLabels?: Record<string, string>
  matchExpressions?: { key: string; operator: string; values?: string[] }[]
}

/** Picks objects by label: `'tier=web,!canary'`, `{ tier: 'web' }`, or `{ matchLabels, matchExpressions }`. */
export type Selector = string | Record<string, string> | LabelSelector

export interface CompiledSelector {
  /** The form that the API server takes. Equal selectors have equal text. */
  readonly text: string
  matches(labels: Record<string, string> | undefined): boolean
}

type Requirement = NonNullable<LabelSelector['matchExpressions']>[number]

const labelValue = /^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/
const labelKey = /^([a-z0-9.-]{1,253}\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/

export function compileSelector(selector: Selector = ''): CompiledSelector {
  const requirements = requirementsOf(selector)
  return {
    text: requirements.map(format).sort().join(','),
    matches: (labels = {}) => requirements.every((requirement) => holds(requirement, labels)),
  }
}

export function requirementsOf(selector: Selector): Requirement[] {
  // A comma inside brackets separates values, not requirements.
  if (typeof selector === 'string') return selector.trim() ? selector.split(/,(?![^(]*\))/).map(parse) : []
  const { matchLabels = {}, matchExpressions = [] } = isStructured(selector)
    ? selector
    : { matchLabels: selector }
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({
    key,
    operator: 'In',
    values: [value],
  }))
  return [...equalities, ...matchExpressions]
}

const isStructured = (selector: Record<string, string> | LabelSelector): selector is LabelSelector =>
  typeof selector.matchLabels === 'object' || typeof selector.matchExpressions === 'object'

function parse(text: string): Requirement {
  const [, key, operator, values] =
    /^\s*(\S+)\s+(in|notin)\s*\((.*)\)\s*$/.exec(text) ??
    /^\s*([^\s!=]+)\s*(==|!=|=)([^,]*)$/.exec(text) ??
    []
  if (key !== undefined && values !== undefined) {
    const negated = operator === 'notin' || operator === '!='
    return { key, operator: negated ? 'NotIn' : 'In', values: values.split(',').map((value) => value.trim()) }
  }
  const bare = text.trim()
  return bare.startsWith('!')
    ? { key: bare.slice(1).trim(), operator: 'DoesNotExist' }
    : { key: bare, operator: 'Exists' }
}

// Checking each part here keeps a user's text from adding requirements of its own.
function format({ key, operator, values = [] }: Requirement): string {
  const refuse = (problem: string): never => {
    throw new UsageError(`Bad label selector: ${problem}. Write it like tier=web,zone in (a,b),!canary.`)
  }
  if (!labelKey.test(key)) refuse(`${JSON.stringify(key)} is not a label key`)
  for (const value of values) {
    if (typeof value !== 'string' || !labelValue.test(value))
      refuse(`${JSON.stringify(value)} is not a label value`)
  }
  if (operator === 'Exists') return key
  if (operator === 'DoesNotExist') return `!${key}`
  if (operator !== 'In' && operator !== 'NotIn') refuse(`${JSON.stringify(operator)} is not an operator`)
  if (values.length === 0) refuse(`${operator} needs values`)
  if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values.join()}`
  return `${key} ${operator.toLowerCase()} (${values.toSorted().join(',')})`
}

function holds({ key, operator, values }: Requirement, labels: Record<string, string>): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined
  const found = value !== undefined && (operator.endsWith('In') ? values?.includes(value) === true : true)
  return found === (operator === 'In' || operator === 'Exists')
}
