// The Gateway API gives a route its conditions for each parent, and a policy for each ancestor.
import type { KubeObject } from '../kube/kind.js'
import type { Standing } from '../resource/conditions.js'
import {
  conditionOf,
  isBehind,
  notObserved,
  ready,
  reconciling,
  sentence,
  stalled,
  type AnyCondition,
} from './standings.js'

interface ParentReference {
  kind?: string
  namespace?: string
  name?: string
  sectionName?: string
  port?: number
}

interface ParentStatus {
  parentRef?: ParentReference
  ancestorRef?: ParentReference
  conditions?: AnyCondition[]
}

interface Route extends KubeObject {
  spec?: { parentRefs?: ParentReference[] }
  status?: { parents?: ParentStatus[]; ancestors?: ParentStatus[] }
}

/** Gives `undefined` for an object that reports in neither way, such as a Gateway. */
export function routeReadiness(route: Route): Standing | undefined {
  const reports = route.status?.parents ?? route.status?.ancestors
  if (!Array.isArray(reports)) return undefined
  const idOf = ({ kind = 'Gateway', namespace = route.metadata.namespace, name }: ParentReference): string =>
    `${kind} ${namespace}/${name}`
  // Some controllers leave the section and the port out of their report.
  const isAbout = (parent: ParentReference, { parentRef = {} }: ParentStatus): boolean =>
    idOf(parentRef) === idOf(parent) &&
    (parentRef.sectionName ?? parent.sectionName) === parent.sectionName &&
    (parentRef.port ?? parent.port) === parent.port
  // A report may outlive the reference to its parent.
  const standings =
    route.spec?.parentRefs?.flatMap((parent) => {
      const about = reports.filter((report) => isAbout(parent, report))
      return about.length > 0 ? about.map((report) => standingIn(route, report)) : [unanswered(parent)]
    }) ?? reports.map((report) => standingIn(route, report))
  const first = (wanted: Standing['state']) => standings.find(({ state }) => state === wanted)
  return first('Stalled') ?? first('Reconciling') ?? first('Ready') ?? notObserved
}

const nameOf = ({ kind = 'Gateway', name }: ParentReference): string => `${kind} ${name}`

const unanswered = (parent: ParentReference): Standing =>
  reconciling('Pending', `${nameOf(parent)} has not accepted it yet`)

function standingIn(route: Route, status: ParentStatus): Standing {
  const parent = status.parentRef ?? status.ancestorRef ?? {}
  const [accepted, ...others] = ['Accepted', 'ResolvedRefs', 'Programmed'].map((type) =>
    conditionOf({ status }, type),
  )
  if (isBehind(accepted?.observedGeneration || undefined, route)) return notObserved
  if (accepted?.status === 'False' && accepted.reason !== 'Pending')
    return stalled(
      accepted.reason || 'NotAccepted',
      sentence(`${nameOf(parent)} refuses it`, accepted.message || accepted.reason),
    )
  if (accepted?.status !== 'True') return unanswered(parent)
  // A backend may yet be made.
  const unmet = others.find((condition) => condition && condition.status !== 'True')
  return unmet
    ? reconciling(unmet.reason || 'NotReady', unmet.message || `${unmet.type} is ${unmet.status}`)
    : ready('Accepted')
}
