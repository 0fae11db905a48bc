import { stringifyJson } from '../../kube/json-text.js'
import { keyOf, pluralOf, type Address } from '../../kube/kind.js'
import { printable } from '../../observe/log-format.js'
import type { Refusal } from '../../testing/confinement/confinement.js'
import type { Change, FieldChange } from './changes.js'
import { advice } from './confined.js'
import type { Plan, Unfinished } from './plan.js'

const [mostNames, mostValues, mostFields, longestValue] = [5, 3, 30, 200]

/** Changes to the same fields of one kind are told once, and those that restart pods come first. */
export function formatPlan({ objects, changes, unfinished, refused }: Plan): string {
  const byChange = groupBy(changes, ({ kind, action, restarts, fields }) => [
    kind,
    action,
    restarts,
    action === 'create' || pathsOf(fields),
  ])
  const lines = [
    ...byChange.sort((a, b) => rankOf(a[0]) - rankOf(b[0])).flatMap(describeChanges),
    ...groupBy(unfinished, ({ kind, why }) => [kind, why]).flatMap(describeUnfinished),
    ...groupBy(refused, ({ target }) => target).flatMap(describeRefused),
    `${changes.length > 0 ? `${counted(changes.length, 'object')} would differ` : 'No change'} after one pass over ${counted(objects, 'object')}. Nothing was written.`,
  ]
  return lines.map(printable).join('\n')
}

function groupBy<T>(items: readonly T[], keyOf: (item: T) => unknown): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>()
  for (const item of items) {
    const key = stringifyJson(keyOf(item) ?? null)
    const group = groups.get(key)
    if (group) group.push(item)
    else groups.set(key, [item])
  }
  return [...groups.values()]
}

const pathsOf = (fields: FieldChange[]): string[] => fields.map(({ path }) => path)

const isStatus = ({ path }: FieldChange): boolean => /^status\b/.test(path)

const rankOf = ({ action, restarts, fields }: Change): number =>
  restarts
    ? 0
    : action === 'change' && fields.every(isStatus)
      ? 5
      : 1 + ['delete', 'replace', 'change', 'create'].indexOf(action)

function counted(count: number, noun: string): string {
  const plural = noun.slice(0, -1) + pluralOf(noun).slice(noun.length - 1)
  return `${count.toLocaleString('en')} ${count === 1 ? noun : plural}`
}

const withRest = (items: string[], most: number): string[] =>
  items.length > most
    ? [...items.slice(0, most), `and ${(items.length - most).toLocaleString('en')} more`]
    : items

const namesOf = (objects: Address[]): string => withRest(objects.map(keyOf).sort(), mostNames).join(', ')

function describeChanges(group: [Change, ...Change[]]): string[] {
  const [{ kind, action, restarts, fields }] = group
  const verb = {
    create: 'be created',
    change: 'change',
    replace: 'be deleted and made again',
    delete: 'be deleted',
  }[action]
  const names = [...new Set(fields.map(({ path }) => (/^status\b/.test(path) ? 'status' : lastNameIn(path))))]
  const cause = `: ${withRest(
    names.map((name) => `\`${name}\``),
    mostNames,
  ).join(', ')} ${names.length > 1 ? 'change' : 'changes'}`
  const headline = `${counted(group.length, kind)} would ${restarts && action === 'change' ? 'restart' : verb}`
  const details =
    action === 'create'
      ? fields.filter((field) => !isStatus(field)).map(({ path, after }) => `+ ${path}: ${shown(after)}`)
      : fields.flatMap((_, index) => describeField(group, index))
  const example =
    action === 'create' && group.length > 1 && details.length > 0 ? [`for example, ${keyOf(group[0])}:`] : []
  return [
    headline + (action === 'change' ? cause : restarts ? ', which restarts pods' : ''),
    ...[namesOf(group), ...example, ...withRest(details, mostFields)].map((line) => `  ${line}`),
    '',
  ]
}

function lastNameIn(path: string): string {
  if (path.endsWith('evenkeel.dev/restart-on')) return 'restartOn'
  const [, name] =
    /(env\[.*?\]|\b(?:labels|annotations|data)\..*|[^.]+)(?:\.(?:name|value))?$/.exec(path) ?? []
  return name ?? path
}

/** One field of a group's objects, with each different pair of values once. */
function describeField(group: Change[], index: number): string[] {
  const all = group.flatMap((change) =>
    change.fields.slice(index, index + 1).map((field) => ({ ...field, change })),
  )
  const pairs = groupBy(all, ({ before, after }) => ({ before, after })).sort((a, b) => b.length - a.length)
  const lines = pairs.map((alike) => {
    const [{ path, before, after }] = alike
    const share = pairs.length > 1 ? ` (in ${namesOf(alike.map(({ change }) => change))})` : ''
    if (before === undefined) return `+ ${path}: ${shown(after)}${share}`
    return after === undefined
      ? `- ${path}: ${shown(before)}${share}`
      : `~ ${path}: ${shown(before)} → ${shown(after)}${share}`
  })
  return withRest(lines, mostValues)
}

function shown(value: unknown): string {
  const text = stringifyJson(value)
  return text.length > longestValue ? `${text.slice(0, longestValue).toWellFormed()}…` : text
}

function describeRefused(group: [Refusal, ...Refusal[]]): string[] {
  const callers = withRest(group.map(({ caller }) => caller).sort(), mostNames)
  return [
    `Connections to ${group[0].target} were refused, so what follows them is unknown`,
    `  from ${callers.join(', ')}`,
    `  ${advice}`,
    '',
  ]
}

function describeUnfinished(group: [Unfinished, ...Unfinished[]]): string[] {
  const [{ kind, why }] = group
  const what = {
    'child-not-ready': 'stopped at a child that is not ready',
    waiting: 'would wait',
    failed: 'would be Stalled',
    error: 'met an error',
  }[why]
  const causes = group.map((each) => `${keyOf(each)}: ${each.message}`)
  return [
    `${counted(group.length, kind)} ${what}, so what follows is unknown`,
    ...withRest(causes, mostNames).map((line) => `  ${line}`),
    '',
  ]
}
