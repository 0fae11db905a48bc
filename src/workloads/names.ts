import { createHash } from 'node:crypto'
import { refuseUnknownOptions } from '../base/options.js'
import { UsageError } from '../base/usage-error.js'

/**
 * The form of a namespace's, a container's or a volume's name, which may have up to 63 characters.
 *
 * @example
 * const volumeName = z.string().max(63).regex(dnsLabelPattern)
 */
export const dnsLabelPattern = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/

/**
 * The form of most objects' names, which may have up to 253 characters.
 *
 * @example
 * const secretName = z.string().max(253).regex(dnsSubdomainPattern)
 */
export const dnsSubdomainPattern = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/

/**
 * Whether this can name most kinds of object.
 *
 * @example
 * isDnsSubdomain('web.v2') // true
 */
export const isDnsSubdomain = (name: string): boolean => name.length <= 253 && dnsSubdomainPattern.test(name)

export function checkNamespaces(namespaces: readonly string[]): void {
  const badNamespace = namespaces.find((name) => name.length > longest || !dnsLabelPattern.test(name))
  if (badNamespace !== undefined) {
    throw new UsageError(
      `"${badNamespace}" cannot name a namespace. Use lower-case letters, digits and dashes.`,
    )
  }
}

const longest = 63

/** Options of `fitName` and `fitLabelValue`. */
export interface FitOptions {
  /** Ends the result, and is never cut or changed. It may have up to 53 characters. */
  suffix?: string
}

/**
 * A name that every kind accepts, Jobs included. Text that is too long or has other characters is changed, and
 * gets a hash so that it stays unique.
 *
 * @example
 * const name = fitName(app.metadata.name, { suffix: '-worker' })
 */
export const fitName = (text: string, options?: FitOptions): string => fit(text, asName, 'sha256', options)

/**
 * As `fitName`, for the value of a label.
 *
 * @example
 * const labels = { branch: fitLabelValue('feature/new login') }
 */
export const fitLabelValue = (text: string, options?: FitOptions): string =>
  fit(text, asLabelValue, 'sha256', options)

export const asName = (text: string): string => trim(text.toLowerCase().replace(/[^a-z\d-]/g, '-'))

export const asLabelValue = (text: string): string => trim(text.replace(/[^\w.-]+/g, '-'))

const trim = (text: string): string => text.replace(/^[_.-]+|[_.-]+$/g, '')

export function fit(
  text: string,
  makeSafe: (text: string) => string,
  hash: string,
  options: FitOptions = {},
): string {
  // An option that was ignored in silence would give another name, and the child of the old name would be pruned.
  refuseUnknownOptions('fitName and fitLabelValue', options, ['suffix'])
  const { suffix = '' } = options
  const safe = makeSafe(text)
  if (safe === text && text.length + suffix.length <= longest) return text + suffix
  const digest = createHash(hash).update(text).digest('hex').slice(0, 8)
  const start = safe.slice(0, Math.max(0, longest - digest.length - 1 - suffix.length))
  return `${start && `${start}-`}${digest}${suffix}`
}
