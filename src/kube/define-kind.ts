import { refuseUnknownOptions } from '../base/options.js'
import { UsageError } from '../base/usage-error.js'
import { pluralOf, type Kind, type KubeObject, type Manifest } from './kind.js'
import type { NamespacedObject } from './wire.js'

/** Options of `defineKind`. */
export interface KindDefinition {
  /** Such as `cert-manager.io`. The core group is `''`. */
  group: string
  version: string
  kind: string
  /** Default: the English plural of the lower-case kind. */
  plural?: string
  /** Default: true. */
  namespaced?: boolean
}

/** An object of a kind from `defineKind`, as it is written. */
export type WrittenObject<Input> = Manifest & Omit<Input, keyof KubeObject>

/**
 * Describes anyone's kind by a type alone. `T` has its top-level fields as they are read, and `Input` as they are
 * written. Evenkeel checks nothing about its objects, makes no CRD for it, and keeps no status in it.
 *
 * @example
 * const Certificate = defineKind<{ spec: { secretName: string; dnsNames?: string[] } }>({
 *   group: 'cert-manager.io',
 *   version: 'v1',
 *   kind: 'Certificate',
 * })
 */
export function defineKind<T extends object = Record<string, unknown>, Input extends object = Partial<T>>(
  definition: KindDefinition & { namespaced?: true },
): Kind<NamespacedObject & T, WrittenObject<Input>>
export function defineKind<T extends object = Record<string, unknown>, Input extends object = Partial<T>>(
  definition: KindDefinition,
): Kind<KubeObject & T, WrittenObject<Input>>
export function defineKind(definition: KindDefinition): Kind {
  const { group, version, kind, namespaced = true } = definition
  const where = `defineKind(${String(kind)})`
  const expect = (value: unknown, pattern: RegExp, fix: string): void => {
    if (typeof value !== 'string' || !pattern.test(value)) throw new UsageError(`${where}: ${fix}`)
  }
  const word = /^[a-z]([a-z\d-]*[a-z\d])?$/
  refuseUnknownOptions(where, definition, ['group', 'version', 'kind', 'plural', 'namespaced'])
  expect(kind, /^[A-Za-z][A-Za-z\d-]*$/, 'kind must be one word, such as Certificate.')
  expect(
    group,
    /^([a-z\d][a-z\d.-]*)?$/,
    'group must be a lower-case domain with no version, such as cert-manager.io.',
  )
  expect(version, word, 'version must be a lower-case word, such as v1.')
  const { plural = pluralOf(kind) } = definition
  expect(plural, word, 'plural must be a lower-case word, as "kubectl api-resources" shows it.')
  expect(typeof namespaced, /^boolean$/, 'namespaced must be true or false.')
  return { group, version, apiVersion: group ? `${group}/${version}` : version, kind, plural, namespaced }
}
