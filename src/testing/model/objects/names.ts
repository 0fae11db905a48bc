// The forms that names, keys and labels must have, and the server's words for each.
import type { Problems } from './errors.js'

/** Says what is wrong with a name. */
export type NameRule = (name: string) => readonly string[]

const none: readonly string[] = []

function rule(longest: number, source: string, description: string, examples: string[]): NameRule {
  const pattern = new RegExp(`^(?:${source})$`)
  const form = `${description} (e.g. ${examples.map((each) => `'${each}', `).join(' or ')}regex used for validation is '${source}')`
  return (name) => {
    const fits = pattern.test(name)
    if (name.length <= longest) return fits ? none : [form]
    return [`must be no more than ${longest} characters`, ...(fits ? [] : [form])]
  }
}

const label = '[a-z0-9]([-a-z0-9]*[a-z0-9])?'
const word = '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]'
const ends = 'and must start and end with an alphanumeric character'

export const dnsSubdomain = rule(
  253,
  `${label}(\\.${label})*`,
  `a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', ${ends}`,
  ['example.com'],
)

const labelForm = rule(
  63,
  label,
  `a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', ${ends}`,
  ['my-name', '123-abc'],
)

export const dnsLabel: NameRule = (name) =>
  name.includes('.') && dnsSubdomain(name).length === 0
    ? [...labelForm(name).slice(0, -1), 'must not contain dots']
    : labelForm(name)

export const serviceName = rule(
  63,
  '[a-z]([-a-z0-9]*[a-z0-9])?',
  "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic character, and end with an alphanumeric character",
  ['my-name', 'abc-123'],
)

export const labelValue = rule(
  63,
  `(${word})?`,
  `a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', ${ends}`,
  ['MyValue', 'my_value', '12345'],
)

const namePart = rule(63, word, `must consist of alphanumeric characters, '-', '_' or '.', ${ends}`, [
  'MyName',
  'my.name',
  '123-abc',
])

/** The key of a label or an annotation, or a finalizer. */
export const qualifiedName: NameRule = (text) => {
  const slash = text.indexOf('/')
  const [prefix, name] = [text.slice(0, Math.max(0, slash)), text.slice(slash + 1)]
  if (name.includes('/'))
    return [
      `a qualified name ${namePart('/').join()} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')`,
    ]
  const [ofPrefix, ofName] = [
    slash < 0 ? none : prefix ? dnsSubdomain(prefix) : ['must be non-empty'],
    namePart(name),
  ]
  if (ofPrefix.length + ofName.length === 0) return none
  return [
    ...ofPrefix.map((problem) => `prefix part ${problem}`),
    ...[...(name ? [] : ['must be non-empty']), ...ofName].map((problem) => `name part ${problem}`),
  ]
}

const keyForm = rule(
  253,
  '[-._a-zA-Z0-9]+',
  "a valid config key must consist of alphanumeric characters, '-', '_' or '.'",
  ['key.name', 'KEY_NAME', 'key-name'],
)

export const configKey: NameRule = (key) =>
  key === '.' || key === '..'
    ? [`must not be '${key}'`]
    : key.startsWith('..')
      ? [...keyForm(key), "must not start with '..'"]
      : keyForm(key)

/** The name of a role or the like, which only has to fit in a URL. */
export const pathSegment: NameRule = (name) =>
  name === '.' || name === '..'
    ? [`may not be '${name}'`]
    : ['/', '%'].filter((each) => name.includes(each)).map((each) => `may not contain '${each}'`)

export const portName: NameRule = (name) =>
  [
    name.length > 15 && 'must be no more than 15 characters',
    !/^[-a-z0-9]+$/.test(name) && 'must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)',
    !/[a-z]/.test(name) && 'must contain at least one letter (a-z)',
    name.includes('--') && 'must not contain consecutive hyphens',
    /^-|-$/.test(name) && 'must not begin or end with a hyphen',
  ].filter((problem) => problem !== false)

export function checkName(name: string, nameRule: NameRule, field: string, problems: Problems): void {
  for (const problem of nameRule(name)) problems.invalid(field, name, problem)
}
