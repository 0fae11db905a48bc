// Quantities, exactly. The server stores each in one canonical spelling.

const pattern = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,3}))?$/
const decimalSuffixes = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E']
const binarySuffixes = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei']
const billion = 10n ** 9n
const largestBinary = (2n ** 63n - 1n) * billion

/** A quantity in billionths, rounded away from zero. It is `undefined` for other text. */
export function nanosOf(text: string): bigint | undefined {
  const match = text === '' ? null : pattern.exec(text)
  if (!match) return undefined
  const [, sign, whole, fraction = '', binary, decimal, exponent = '0'] = match
  const power = (decimal ? 3 * decimalSuffixes.indexOf(decimal) : 9 + Number(exponent)) - fraction.length
  const digits =
    BigInt(`0${whole}${fraction}`) << BigInt(binary ? 10 * binarySuffixes.indexOf(`${binary}i`) : 0)
  const scale = 10n ** BigInt(Math.abs(power))
  const size = power >= 0 ? digits * scale : (digits + scale - 1n) / scale
  return (binary && size > largestBinary ? largestBinary : size) * (sign === '-' ? -1n : 1n)
}

/** The spelling that the server stores. With `toMillis` it first rounds up, as it does in a list of resources. */
export function canonicalQuantity(text: string, toMillis = false): string | undefined {
  if (/^[1-9]\d?m?$/.test(text)) return text
  const exact = nanosOf(text)
  if (exact === undefined) return undefined
  const rest = toMillis ? exact % 1_000_000n : 0n
  if (rest === 0n && isKeptAsWritten(text)) return text
  const nanos = rest === 0n ? exact : exact - rest + (exact < 0n ? -1_000_000n : 1_000_000n)
  return formatQuantity(nanos, text)
}

/** The server does not respell what looks canonical at a glance, such as `+1` or `1E3`. */
function isKeptAsWritten(text: string): boolean {
  const [, , whole = '', fraction = '', binary, , exponent = '0'] = pattern.exec(text) ?? []
  const digits = (whole.replace(/^0+/, '') || '0') + fraction
  if (binary)
    return (
      fraction === '' && digits.length < 15 - 3 * 'KMGTPE'.indexOf(binary) - 3 && Number(digits) % 8 !== 0
    )
  const scale = Number(exponent) - fraction.length
  return digits.length <= 18 && scale % 3 === 0 && scale >= -9 && !/^0|000$/.test(digits)
}

/** Billionths as a quantity with the same sort of suffix as `like`. */
export function formatQuantity(nanos: bigint, like: string): string {
  if (nanos === 0n) return '0'
  const isBinary =
    like.endsWith('i') && nanos % billion === 0n && (nanos < 0n ? -nanos : nanos) >= 1024n * billion
  const base = isBinary ? 1024n : 1000n
  let [digits, steps] = [isBinary ? nanos / billion : nanos, 0]
  for (; digits % base === 0n; steps++) digits /= base
  if (isBinary) return `${digits}${binarySuffixes[steps]}`
  if (/[eE][+-]?\d/.test(like)) return steps === 3 ? `${digits}` : `${digits}e${3 * steps - 9}`
  return `${digits}${decimalSuffixes[steps] ?? ''}`
}
