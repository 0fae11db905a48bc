// The functions of a CRD's rules, up to Kubernetes 1.37, with the server's estimate of what each costs.
import { named, type Type } from './types.js'

/** The largest sizes in a call. They are functions, so that a maximum is asked for only where it matters. */
export interface Sizes {
  /** Of an operand. A method's target is the first. */
  of: (index: number) => number
  /** Of an item of the first operand, if those are text. */
  ofText: () => number
  /** The value of an operand that is a literal number. */
  literal: (index: number) => number | undefined
}

/** Default: a cost of 1, and a result of unknown size. */
type Estimate = (sizes: Sizes) => { cost: number; size?: () => number }

export interface Overload {
  isMethod: boolean
  operands: Type[]
  result: Type
  estimate?: Estimate
}

/** Nothing, any number of times, is nothing. */
export const times = (a: number, b: number): number => (a && b ? a * b : 0)

const scan = (size: number, passes = 1): number => Math.ceil(size * (0.1 * passes))
const search = ({ of }: Sizes): number => times(scan(of(0) + 1), Math.ceil(of(1) / 4))

const comparing: Estimate = ({ of }) => ({ cost: scan(Math.min(of(0), of(1))) })
const reading =
  (index: number, passes = 1): Estimate =>
  ({ of }) => ({ cost: scan(of(index), passes) })
const copying: Estimate = ({ of }) => ({ cost: scan(of(0)), size: () => of(0) })
const walking: Estimate = ({ of, ofText }) => ({ cost: times(of(0), 1 + scan(ofText())) })
const making = (size: number, passes = 1) => ({ cost: 11 + Math.ceil(size * passes), size: () => size })

const ordered = 'bool|int|uint|double|string|bytes|timestamp|duration'
const number = 'int|uint|double'
const order = '<|<=|>|>='
const formats =
  'byte|date|datetime|dns1035Label|dns1035LabelPrefix|dns1123Label|dns1123LabelPrefix|dns1123Subdomain|dns1123SubdomainPrefix|labelValue|qualifiedName|uri|uuid'

/**
 * Each signature is `names operands… result`, where `|` separates alternatives, a name that starts with a dot is a
 * method, and `list:T` is a list of anything. The first that fits a call counts.
 */
const signatures: [signatures: string, estimate?: Estimate][] = [
  ['&& bool bool bool; || bool bool bool', () => ({ cost: 0 })],
  ['?: bool T T T', ({ of }) => ({ cost: 0, size: () => Math.max(of(1), of(2)) })],
  ['? optional:T T', () => ({ cost: 0 })],
  ['== quantity quantity bool; == semver semver bool; == ip ip bool; == cidr cidr bool'],
  ['== format format bool', () => ({ cost: 7 })],
  ['==|!= T T bool', comparing],
  [`${order} string string bool; ${order} bytes bytes bool`, comparing],
  [`${order} ${number} ${number} bool; ${order} bool bool bool`],
  [`${order} timestamp timestamp bool; ${order} duration duration bool`],
  ['! bool bool; - int int; - double double; % int int int; % uint uint uint'],
  ['+|-|*|/ int int int; +|-|*|/ uint uint uint; +|-|*|/ double double double'],
  ['+|- duration duration duration; +|- timestamp duration timestamp'],
  ['+ duration timestamp timestamp; - timestamp timestamp duration'],
  [
    '+ string string string; + bytes bytes bytes',
    ({ of }) => ({ cost: scan(of(0) + of(1)), size: () => of(0) + of(1) }),
  ],
  ['+ list:T list:T list:T', ({ of }) => ({ cost: 1, size: () => of(0) + of(1) })],
  ['in T list:T bool', ({ of }) => ({ cost: of(1) })],
  ['in K map:K:V bool; [] list:T int T; [] map:K:V K V'],
  ['[]|[?] optional:list:T int optional:T; []|[?] optional:map:K:V K optional:V'],
  ['[?] list:T int optional:T; [?] map:K:V K optional:V'],
  ['size|.size string|bytes|list:T|map:K:V int; type T type'],
  ['dyn T dyn', ({ of }) => ({ cost: 1, size: () => of(0) })],
  [`int ${number}|string|timestamp|duration int; uint ${number}|string uint; double ${number}|string double`],
  [
    'bool bool|string bool; bytes bytes bytes; timestamp timestamp|string|int timestamp; duration duration|string duration',
  ],
  ['string bytes string; bytes string bytes', copying],
  [`string ${number}|bool|string|timestamp|duration|ip|cidr string`],
  ...['timestamp', 'timestamp string'].map((operands): [string] => [
    `.getFullYear|.getMonth|.getDate|.getDayOfMonth|.getDayOfWeek|.getDayOfYear|.getHours|.getMinutes|.getSeconds|.getMilliseconds ${operands} int`,
  ]),
  ['.getHours|.getMinutes|.getSeconds|.getMilliseconds duration int'],

  ['.startsWith|.endsWith string string bool', reading(1)],
  ['.contains string string bool', ({ of }) => ({ cost: times(scan(of(0)), scan(of(1))) })],
  ['.matches string string bool', (sizes) => ({ cost: search(sizes) })],
  ['matches string string bool; .charAt string int string'],
  [
    '.find string string string; .findAll string string list:string; .findAll string string int list:string',
    (sizes) => ({ cost: search(sizes), size: () => sizes.of(0) }),
  ],
  ['.indexOf|.lastIndexOf string string int; .indexOf|.lastIndexOf string string int int', reading(0)],
  ['.format string list:dyn string', reading(0)],
  ['.lowerAscii|.upperAscii|.trim|strings.quote string string; url string url', copying],
  ['.substring string int string; .substring string int int string', copying],
  [
    '.replace string string string string; .replace string string string int string',
    ({ of }) => ({ cost: scan(of(0), 2), size: () => of(0) * Math.max(1, of(2) / (of(1) || 1)) }),
  ],
  [
    '.split string string list:string; .split string string int list:string',
    ({ of, literal }) => ({ cost: scan(of(0), 2), size: () => literal(2) ?? of(0) }),
  ],
  [
    '.join list:string string; .join list:string string string',
    ({ of, ofText }) => {
      const size = times(of(0), ofText()) + times(Math.max(of(0) - 1, 0), of(1))
      return { cost: scan(size), size: () => size }
    },
  ],

  [
    '.isSorted list:O bool; .min|.max|.sum list:O O; .indexOf|.lastIndexOf list:T T int; .includes T V bool',
    walking,
  ],
  ['sets.contains|sets.intersects list:T list:T bool', ({ of }) => ({ cost: 1 + times(of(0), of(1)) })],
  ['sets.equivalent list:T list:T bool', ({ of }) => ({ cost: 1 + 2 * times(of(0), of(1)) })],
  ['.distinct list:T list:T; .sort list:O list:O', ({ of }) => making(of(0) ** 2, 2)],
  [
    '.reverse list:T list:T; .flatten list:list:T list:T; .flatten list:dyn int list:dyn',
    ({ of }) => making(of(0)),
  ],
  ['.slice list:T int int list:T', ({ of, literal }) => making((literal(2) ?? of(0)) - (literal(1) ?? 0))],
  ['lists.range int list:int', ({ literal }) => making(literal(0) ?? Infinity)],

  [
    'optional.of|optional.ofNonZeroValue T optional:T; optional.none optional:T; .first|.last list:T optional:T',
  ],
  [
    '.hasValue optional:T bool; .value optional:T T; .orValue optional:T T T; .or optional:T optional:T optional:T',
  ],
  ['optional.unwrap|.unwrapOpt list:optional:T list:T'],

  ['isQuantity|isSemver|isIP|isCIDR string bool; isSemver string bool bool', reading(0)],
  [
    'quantity string quantity; semver string semver; semver string bool semver; ip string ip; cidr string cidr',
    reading(0),
  ],
  ['ip.isCanonical string bool', reading(0, 2)],
  [
    '.isGreaterThan|.isLessThan quantity quantity bool; .compareTo quantity quantity int; sign|.asInteger quantity int',
  ],
  ['.isInteger quantity bool; .asApproximateFloat quantity double; .add|.sub quantity quantity|int quantity'],
  [
    '.isGreaterThan|.isLessThan semver semver bool; .compareTo semver semver int; .major|.minor|.patch semver int',
  ],
  [
    '.isUnspecified|.isLoopback|.isLinkLocalMulticast|.isLinkLocalUnicast|.isGlobalUnicast ip bool; .family ip int',
  ],
  ['.containsIP cidr string bool; .containsCIDR cidr string bool', ({ of }) => ({ cost: 4 + scan(of(1)) })],
  [
    '.containsIP cidr ip bool; .containsCIDR cidr cidr bool; .ip cidr ip; .masked cidr cidr; .prefixLength cidr int',
  ],
  ['isURL string bool; .getScheme|.getHost|.getHostname|.getPort|.getEscapedPath url string'],
  ['.getQuery url map:string:list:string'],
  [`${formats.replace(/\w+/g, 'format.$&')} format; format.named string optional:format`],
  ['.validate format string optional:list:string', ({ of }) => ({ cost: 32 * scan(of(1)) })],
]

let overloads: Map<string, Overload[]> | undefined

export const overloadsOf = (name: string): Overload[] => (overloads ??= readSignatures()).get(name) ?? []

function readSignatures(): Map<string, Overload[]> {
  const byName = new Map<string, Overload[]>()
  for (const [texts, estimate] of signatures) {
    for (const [word = '', ...types] of texts.split('; ').flatMap(variantsOf)) {
      const name = word.replace(/^\./, '')
      const operands = types.map((type) => typeIn(type.split(':')))
      const result = operands.pop() ?? named('dyn')
      byName.set(name, [...(byName.get(name) ?? []), { isMethod: name !== word, operands, result, estimate }])
    }
  }
  return byName
}

/** `O` stands for each type that has an order. */
function variantsOf(signature: string): string[][] {
  if (/\bO\b/.test(signature))
    return ordered.split('|').flatMap((type) => variantsOf(signature.replace(/\bO\b/g, type)))
  return signature
    .split(' ')
    .map((word) => (word === '||' ? [word] : word.split('|')))
    .reduce<string[][]>(
      (starts, words) => starts.flatMap((start) => words.map((word) => [...start, word])),
      [[]],
    )
}

function typeIn(words: string[]): Type {
  const name = words.shift() ?? 'dyn'
  const count = name === 'map' ? 2 : Number(name === 'list' || name === 'optional')
  return named(name, ...Array.from({ length: count }, () => typeIn(words)))
}
