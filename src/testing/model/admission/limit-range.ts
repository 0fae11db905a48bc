import type { Container, LimitRange, Pod } from '../../../kube/kinds.js'
import type { Call } from '../call.js'
import { nanosOf } from '../objects/quantity.js'
import { NotModelled, type Stored } from '../objects/types.js'
import { forbidden } from '../statuses.js'
import { nameOf, type Attempt } from './attempt.js'

type Limit = NonNullable<LimitRange['spec']>['limits'][number]
type Amounts = Record<string, string>

const limitsIn = ({ store, route }: Call): Limit[] =>
  (store.list('limitranges', route.namespace) as (Stored & LimitRange)[]).flatMap(
    ({ spec }) => spec?.limits ?? [],
  )

/** Gives each container the requests and limits that it lacks, and notes that in an annotation. */
export function withDefaultLimits(call: Call, pod: Stored): Stored {
  const { spec } = pod as Stored & Pod
  const limits = limitsIn(call).filter(({ type }) => type === 'Container')
  if (!spec || limits.length === 0) return pod
  const merged = (field: string): Amounts =>
    Object.assign(
      {},
      ...limits.toReversed().map((limit) => Reflect.get(limit, field) as Amounts | undefined),
    ) as Amounts
  const defaults = { request: merged('defaultRequest'), limit: merged('default') }
  const notes: string[] = []
  const filled = (noun: string) => (container: Container) => {
    const fill = (what: 'request' | 'limit', given: Amounts = {}): Amounts => {
      const added = Object.keys(defaults[what]).filter((name) => !(name in given))
      if (added.length > 0) notes.push(`${added.sort().join(', ')} ${what} for ${noun} ${container.name}`)
      return { ...defaults[what], ...given }
    }
    const { resources } = container
    const requests = fill('request', resources?.requests)
    return { ...container, resources: { ...resources, requests, limits: fill('limit', resources?.limits) } }
  }
  const containers = spec.containers?.map(filled('container'))
  const initContainers = spec.initContainers?.map(filled('init container'))
  if (notes.length === 0) return pod
  const note = { 'kubernetes.io/limit-ranger': `LimitRanger plugin set: ${notes.join('; ')}` }
  const metadata = { ...pod.metadata, annotations: { ...pod.metadata.annotations, ...note } }
  return { ...pod, metadata, spec: { ...spec, containers, initContainers } }
}

export function checkLimits(call: Call, attempt: Attempt): void {
  const { resource } = call
  if (attempt.operation !== 'CREATE' || (resource !== 'pods' && resource !== 'persistentvolumeclaims')) return
  const { spec } = attempt.object as Stored & Pod
  const problems = limitsIn(call).flatMap((limit) => {
    if ((limit.type === 'PersistentVolumeClaim') === (resource === 'pods')) return []
    if (limit.type !== 'Container' || limit.maxLimitRequestRatio)
      throw new NotModelled("a LimitRange other than a container's defaults, minimum and maximum")
    return [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])].flatMap((each) =>
      problemsOf(limit, each),
    )
  })
  const distinct = [...new Set(problems)]
  if (distinct.length > 0)
    throw forbidden(
      call.type,
      nameOf(attempt),
      distinct.length > 1 ? `[${distinct.join(', ')}]` : distinct.join(),
    )
}

function problemsOf({ min = {}, max = {} }: Limit, { resources }: Container): string[] {
  const isBelow = (a: string, b: string): boolean => (nanosOf(a) ?? 0n) < (nanosOf(b) ?? 0n)
  const check = (side: 'minimum' | 'maximum', bounds: Amounts, order: ('request' | 'limit')[]): string[] =>
    Object.entries(bounds).flatMap(([name, bound]) => {
      const rule = `${side} ${name} usage per Container is ${bound}`
      for (const what of order) {
        const amount = resources?.[`${what}s`]?.[name]
        if (amount === undefined && what === order[0]) return `${rule}.  No ${what} is specified`
        if (amount !== undefined && (side === 'minimum' ? isBelow(amount, bound) : isBelow(bound, amount)))
          return `${rule}, but ${what} is ${amount}`
      }
      return []
    })
  return [...check('minimum', min, ['request', 'limit']), ...check('maximum', max, ['limit', 'request'])]
}
