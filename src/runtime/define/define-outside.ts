import { toMs } from '../../base/duration.js'
import { refuseUnknownOptions } from '../../base/options.js'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { fieldOf, isFields } from '../../kube/json.js'
import type { Kind, KubeObject } from '../../kube/kind.js'
import { isOwnResource } from '../../resource/resource.js'
import type { Context } from './context-types.js'
import { expect, isKind } from './define-controller.js'
import type { Outside, OutsideHandlers, OutsideRules } from './outside-types.js'

/** Options of {@link defineOutside}. */
export interface OutsideOptions<T extends KubeObject, Api, Desired, Observed>
  extends OutsideHandlers<T, Api, Desired, Observed>, OutsideRules<T, Desired, Observed> {
  /** Makes the `api` that the handlers get, at most once in a reconcile. */
  connect?(owner: T, ctx: Context<T>): Api | PromiseLike<Api>
}

/**
 * Describes a resource outside the cluster that objects of a kind own.
 *
 * @example
 * const volume = defineOutside(Volume, {
 *   name: 'volume',
 *   create: (desired: { gigabytes: number }, { token }) => cloud.create({ ...desired, tag: token }),
 *   find: ({ token }) => cloud.idByTag(token),
 *   read: (id) => cloud.get(id),
 *   update: (id, desired) => cloud.resize(id, desired.gigabytes),
 *   delete: (id) => cloud.delete(id),
 * })
 */
export function defineOutside<
  T extends KubeObject,
  Observed,
  Api = undefined,
  Desired = Record<string, unknown>,
>(
  kind: Kind<T>,
  options: OutsideOptions<NoInfer<T>, Api, Desired, Observed>,
): Outside<Desired, NonNullable<Observed>>
export function defineOutside(kind: Kind, options: Omit<Outside, 'kind'>): Outside {
  expect(isKind(kind) && isFields(options), "defineOutside takes the owners' kind, and then its options.")
  const resource = { ...options, kind }
  try {
    refuseUnknownOptions('defineOutside', options, [...required, ...optional, ...settings])
    check(resource)
  } catch (error) {
    throw new UsageError(`Outside resource ${options.name}: ${messageOf(error)}`)
  }
  return resource
}

const required = ['create', 'read', 'delete']
const optional = ['connect', 'find', 'update', 'matches', 'ready', 'retain', 'readOnly', 'adopt', 'account']
const settings = ['name', 'idempotent', 'readsLag', 'rate', 'poll']

function check(resource: Outside): void {
  const { kind, name, idempotent = false } = resource
  expect(
    typeof name === 'string' && /^[A-Za-z\d][\w.-]{0,62}$/.test(name),
    'name must be up to 63 letters, digits, dots, dashes or underscores.',
  )
  for (const each of [...required, ...optional.filter((each) => fieldOf(resource, each) !== undefined)])
    expect(typeof fieldOf(resource, each) === 'function', `${each} must be a function.`)
  expect(typeof idempotent === 'boolean', 'idempotent must be true or false.')
  expect(
    isOwnResource(kind) || (resource.find !== undefined && resource.adopt === undefined),
    `no status is kept for ${kind.kind}, so an id cannot be stored. Give find, and no adopt.`,
  )
  timesOf(resource)
}

/** A resource's settings in milliseconds. */
export interface OutsideTimes {
  lagMs: number
  pollMs: number
  /** Between two calls of one account. */
  intervalMs: number
}

export const timesOf = ({ readsLag = '30s', poll = '10m', rate }: Outside): OutsideTimes => ({
  lagMs: toMs(readsLag, 'readsLag'),
  pollMs: toMs(poll, 'poll'),
  intervalMs: rate === undefined ? 0 : intervalOf(rate),
})

function intervalOf(rate: string): number {
  const [, calls, count, unit] = /^(\d+(?:\.\d+)?)\/(\d*)(s|m|h|d)$/.exec(rate) ?? []
  expect(Number(calls) > 0, `rate is ${JSON.stringify(rate)}. Write it like '10/s', '100/5m' or '1200/h'.`)
  return toMs(`${count || 1}${unit}`) / Number(calls)
}
