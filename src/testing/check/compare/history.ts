// What may rightly depend on how an object came to its present spec.
import { fieldOf, isFields, isList } from '../../../kube/json.js'
import { controllerOf, isOfKind, type KubeObject } from '../../../kube/kind.js'
import { Job, PersistentVolumeClaim, Pod } from '../../../kube/kinds.js'
import { createdOnceAnnotation } from '../../../runtime/ownership/marks.js'
import { isRetained, ownerOf } from '../../../runtime/ownership/record.js'
import { jobOutcomeOf } from '../../../workloads/jobs.js'
import { hasPodEnded } from '../../../workloads/pods.js'
import { fakesKind } from '../scenario/ignore.js'
import { fieldNameOf, withoutNumbers, type Difference } from './differences.js'
import { labelOf, type Snapshot } from './snapshot.js'

const runtimeRecords =
  /^status\.createdOnce|annotations\.evenkeel\.dev\/(restart-on|restart-baseline|created-once)$/
const userRecords =
  /^status\.(conditions\.[^.]+\.(reason|message)$|(.*\.)?(last|previous|revisions|\w*[hH]istory))/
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
    !/^(Secret|ConfigMap|PersistentVolumeClaim)\/|^Job\/.*-\d+-[\da-f]{8}$|=/.test(entry)
  return (
    createdOnce(owner).some(isWork) ||
    objects.some(
      (child) => controllerOf(child)?.uid === owner.metadata.uid && hasEnded(child) && !isOfRunJob(child),
    )
  )
}

export const isInitial = (path: string, object: KubeObject, snapshot: Snapshot): boolean =>
  initialPaths(object, snapshot).some((initial) => `${path}.`.startsWith(`${initial}.`))

export interface Histories {
  expected: Snapshot
  actual: Snapshot
  /** Which of them has been through more edits. */
  longer: 'expected' | 'actual'
  isRandom: (key: string, path: string) => boolean
  isSharedOut: (difference: Difference) => boolean
}

/** The differences that another history does not explain. */
export function despiteHistory(all: Difference[], histories: Histories): Difference[] {
  return all.filter(
    (difference) =>
      !isExempt(difference, difference.expected?.object, histories.expected, histories) &&
      !isExempt(difference, difference.actual?.object, histories.actual, histories) &&
      !isRecord(difference, histories) &&
      !all.some(
        (other) => isRenumbered(difference, other, histories) || isRenumbered(other, difference, histories),
      ),
  )
}

function isExempt(
  difference: Difference,
  object: KubeObject | undefined,
  snapshot: Snapshot,
  { longer }: Histories,
): boolean {
  if (!object) return false
  // A claim that is no longer needed is usually kept, as a StatefulSet's is.
  const isSpareClaim =
    isOfKind(PersistentVolumeClaim, object) &&
    !(difference.expected && difference.actual) &&
    difference[longer] !== undefined
  if (isSpareClaim || isMadeOnce(object, snapshot)) return true
  const name = fieldNameOf(difference)
  return (
    name !== '' &&
    (isInitial(name, object, snapshot) ||
      (runsOnce(object, snapshot) && name !== 'status.conditions.Ready.status'))
  )
}

function isRecord(difference: Difference, { longer, isSharedOut }: Histories): boolean {
  const { kind, path = '', wanted, found, expected, actual } = difference
  if ([runtimeRecords, userRecords].some((records) => records.test(fieldNameOf(difference)))) return true
  const cannotShrink = kind === fakesKind || kind === PersistentVolumeClaim.kind
  const mayCount = (cannotShrink || /^(status|metadata)\./.test(path)) && !isSharedOut(difference)
  const hasCounted = longer === 'actual' ? hasGrown(wanted, found) : hasGrown(found, wanted)
  if (mayCount && (isTime(wanted ?? found) || hasCounted)) return true
  // A condition such as Degraded may stay as False once it has been set.
  const condition = `${/^status\.conditions\.[^.]+/.exec(path)?.[0]}.status`
  const [before, now] = [expected, actual].map((flat) => flat?.fields.get(condition))
  return before !== now && [before, now].every((status) => status === undefined || status === '"False"')
}

/** A revision only grows. A value that an edit left behind is smaller in at least one plan. */
const hasGrown = (from = '', to = ''): boolean =>
  withoutNumbers(from) === withoutNumbers(to) && to.localeCompare(from, 'en', { numeric: true }) > 0

/** Whether a fake has what is missing under the next id. */
function isRenumbered(missing: Difference, extra: Difference, { isRandom }: Histories): boolean {
  const { key, kind, path = '', wanted = '' } = missing
  if (
    kind !== fakesKind ||
    extra.kind !== fakesKind ||
    missing.found !== undefined ||
    extra.wanted !== undefined
  )
    return false
  const isAlike = (a: string, b = ''): boolean => withoutNumbers(a) === withoutNumbers(b)
  return isAlike(path, extra.path) && (isRandom(key, path) || isAlike(wanted, extra.found))
}

const initialPaths = ({ kind, metadata }: KubeObject, { initial, namespace }: Snapshot): string[] =>
  initial[labelOf(kind, metadata, namespace)] ?? []

const isOfRunJob = (object: KubeObject): boolean => ownerOf(object)?.isJobRun ?? false

const hasEnded = (object: KubeObject): boolean =>
  (isOfKind(Pod, object) && hasPodEnded(object)) ||
  (isOfKind(Job, object) && jobOutcomeOf(object) !== undefined)

function createdOnce(owner: KubeObject): string[] {
  const status = fieldOf(owner, 'status')
  if (isFields(status) && isList(status.createdOnce)) return status.createdOnce.map(String)
  return owner.metadata.annotations?.[createdOnceAnnotation]?.split(' ').slice(1) ?? []
}
