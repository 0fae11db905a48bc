// What may rightly depend on how an object came to its present spec.
import { fieldOf, isFields, isList } from '../../../kube/json.js'
import { controllerOf, isOfKind, type KubeObject } from '../../../kube/kind.js'
import { Job, Pod } from '../../../kube/kinds.js'
import { createdOnceAnnotation } from '../../../runtime/reconcile/memory-status-store.js'
import { isRetained, jobOwnerAnnotation } from '../../../runtime/watches/owner-marks.js'
import { jobOutcomeOf } from '../../../workloads/jobs.js'
import { hasPodEnded } from '../../../workloads/pods.js'
import { fakesKind } from '../scenario/ignore.js'
import { withoutNumbers, type Difference } from './differences.js'
import { labelOf, type Snapshot } from './snapshot.js'

const runtimeRecords =
  /^status\.createdOnce|annotations\.evenkeel\.dev\/(restart-on|restart-baseline|created-once)$/
const userRecords = /^status\.(conditions\.[^.]+\.(reason|message)$|(.*\.)?(last|previous|\w*[hH]istory))/
const isTime = (value = ''): boolean => /^"\d{4}-\d\d-\d\dT\d\d:/.test(value)

/** Whether the object is meant to be made once, or to stay as it is. */
export function isMadeOnce(object: KubeObject, snapshot: Snapshot): boolean {
  const owner = snapshot.objects.find(({ metadata }) => metadata.uid === controllerOf(object)?.uid)
  return (
    isRetained(object) ||
    isOfRunJob(object) ||
    (hasEnded(object) && owner !== undefined) ||
    initialPaths(object, snapshot).includes('') ||
    (owner !== undefined &&
      (runsOnce(owner, snapshot) || createdOnce(owner).includes(`${object.kind}/${object.metadata.name}`)))
  )
}

/** Whether the object stands for one piece of work, as a Job does, so that a later edit need not change its result. */
export function runsOnce(owner: KubeObject, { objects }: Snapshot): boolean {
  const isWork = (entry: string): boolean =>
    !/^(Secret|ConfigMap|PersistentVolumeClaim)\/|^Job\/.*-\d+-[\da-f]{8}(=|$)/.test(entry)
  return (
    createdOnce(owner).some(isWork) ||
    objects.some(
      (child) => controllerOf(child)?.uid === owner.metadata.uid && hasEnded(child) && !isOfRunJob(child),
    )
  )
}

export const isInitial = (path: string, object: KubeObject, snapshot: Snapshot): boolean =>
  initialPaths(object, snapshot).some((initial) => `${path}.`.startsWith(`${initial}.`))

/** The differences that another history does not explain. */
export function despiteHistory(all: Difference[], expected: Snapshot, actual: Snapshot): Difference[] {
  const isExempt = (path: string | undefined, object: KubeObject | undefined, snapshot: Snapshot): boolean =>
    object !== undefined &&
    (isMadeOnce(object, snapshot) ||
      (path !== undefined &&
        (isInitial(path, object, snapshot) ||
          (runsOnce(object, snapshot) && path !== 'status.conditions.Ready.status'))))
  return all.filter(
    (difference) =>
      !isExempt(difference.path, difference.expected?.object, expected) &&
      !isExempt(difference.path, difference.actual?.object, actual) &&
      !isRecord(difference) &&
      !all.some((other) => isRenumbered(difference, other)),
  )
}

function isRecord({ kind, path = '', wanted, found, expected, actual }: Difference): boolean {
  if (runtimeRecords.test(path) || userRecords.test(path)) return true
  const mayCount = kind === fakesKind || /^(status|metadata)\./.test(path)
  if (mayCount && (isTime(wanted ?? found) || hasGrown(wanted, found))) return true
  // A condition such as Degraded may stay as False once it has been set.
  const condition = `${/^status\.conditions\.[^.]+/.exec(path)?.[0]}.status`
  const [before, now] = [expected, actual].map((flat) => flat?.fields.get(condition))
  return before !== now && [before, now].every((status) => status === undefined || status === '"False"')
}

/** The edits of a history only raise numbers, so a value that was left behind is smaller. A revision is larger. */
const hasGrown = (wanted = '', found = ''): boolean =>
  withoutNumbers(wanted) === withoutNumbers(found) && found.localeCompare(wanted, 'en', { numeric: true }) > 0

/** Whether a fake has the same thing under the next id. */
const isRenumbered = (a: Difference, b: Difference): boolean =>
  a.kind === fakesKind &&
  b.kind === fakesKind &&
  [a, b].some(({ wanted }) => wanted === undefined) &&
  [a, b].some(({ found }) => found === undefined) &&
  a !== b &&
  withoutNumbers(`${a.path} ${a.wanted ?? a.found}`) === withoutNumbers(`${b.path} ${b.wanted ?? b.found}`)

const initialPaths = ({ kind, metadata }: KubeObject, { initial, namespace }: Snapshot): string[] =>
  initial[labelOf(kind, metadata, namespace)] ?? []

const isOfRunJob = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[jobOwnerAnnotation] !== undefined

const hasEnded = (object: KubeObject): boolean =>
  (isOfKind(Pod, object) && hasPodEnded(object)) ||
  (isOfKind(Job, object) && jobOutcomeOf(object) !== undefined)

function createdOnce(owner: KubeObject): string[] {
  const status = fieldOf(owner, 'status')
  if (isFields(status) && isList(status.createdOnce)) return status.createdOnce.map(String)
  return owner.metadata.annotations?.[createdOnceAnnotation]?.split(' ').slice(1) ?? []
}
