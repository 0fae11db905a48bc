// A state that depends on history is no bug by itself. A spec or an input that is not honoured is one.
import { isOfKind, type KubeObject } from '../../../kube/kind.js'
import { PersistentVolumeClaim } from '../../../kube/kinds.js'
import { childrenFinalizerPrefix, witnessLabel } from '../../../runtime/ownership/marks.js'
import { fakesKind } from '../scenario/ignore.js'
import { aligned, despiteOrder, type Replacement } from './alignment.js'
import type { Baseline } from './baseline.js'
import type { Difference } from './differences.js'
import { isInitial, isMadeOnce, ownerIn } from './made-once.js'
import { isSet } from './set-fields.js'
import { isBuiltIn, isHealthy, labelOf, type Snapshot } from './snapshot.js'
import { Deviation, type ChangedValues } from './deviation.js'
import { hasGrown, hasTime, isNumber, mentions, textOf, withoutNumbers } from './words.js'

/** How a run has come to the objects that it has now. */
export interface Route extends ChangedValues {
  /** The step of the undisturbed run that has those objects. */
  step: number
  /** What they lead to with no history. Default: the state after that step. */
  expected?: Snapshot
  /** The state before the last change, if it is known. */
  before?: Snapshot
  /** The labels of the owners that are requests, which are carried out once. */
  requests: readonly string[]
  /** The names of the scenario's objects, by kind. A placement chooses among those of one kind. */
  names: readonly (readonly string[])[]
}

export interface Verdict {
  /** Something is missing, or is as it was before the change. */
  wrong: Difference[]
  /** The controller has chosen so, as in a placement. That is right if it does not choose otherwise after a restart. */
  decided: Difference[]
  /** It is more than is needed, as an old revision is. That is right if time or later edits take it away. */
  kept: Difference[]
  /** An owner says that it will not, or will not yet, follow the change. */
  isDeferred: boolean
}

/** A record only tells what has happened, so any value is right. */
type Sort = 'wrong' | 'decided' | 'kept' | 'record'

export const runtimeRecords =
  /^status\.createdOnce|annotations\.evenkeel\.dev\/(restart-on|restart-baseline|created-once)$/

/** The runtime keeps these for an owner that has once had a child by label. */
const outlastsChildren = ({ actual, found }: Difference): boolean =>
  actual?.object?.metadata.labels?.[witnessLabel] !== undefined ||
  textOf(found).startsWith(childrenFinalizerPrefix)

/** Sorts the differences between one state and the one that no history would have led to. */
export class History {
  readonly verdict: Verdict
  readonly #expected: Snapshot
  /** What a time of trouble has left behind is a false failure. */
  readonly #followsTrouble: boolean
  /** What the statuses show to have been chosen otherwise. */
  readonly #choices: Replacement[]
  /** Of the objects that have other numbers in their names. */
  readonly #names: Replacement[]

  constructor(
    private readonly baseline: Baseline,
    private readonly route: Route,
    private readonly actual: Snapshot,
  ) {
    const { step, before, expected = baseline.snapshotAfter(step) } = route
    this.#expected = expected
    this.#followsTrouble = before !== undefined && !isHealthy(before, expected)
    const wanted = baseline.flatten(expected)
    const { state, names } = aligned(wanted, baseline.flatten(actual))
    const earlier = baseline.flatten(before ?? { ...actual, objects: [], fakes: undefined })
    const deviations = baseline
      .unexplained(step, state, wanted)
      .flatMap(despiteOrder)
      .map((difference) => new Deviation(difference, earlier, route))
      .filter((deviation) => !this.#isDeclared(deviation))
    this.#names = names
    this.#choices = deviations.flatMap((deviation) => this.#choiceIn(deviation))
    const sorts = deviations.map((deviation) => this.#sortOf(deviation))
    const all = (sort: Sort) =>
      deviations.filter((_, at) => sorts[at] === sort).map(({ difference }) => difference)
    const isDeferred = deviations.some((each) => defers(each) || this.#isFilledIn(each))
    this.verdict = { wrong: all('wrong'), decided: all('decided'), kept: all('kept'), isDeferred }
  }

  /** The controller has said that this is made once, or it cannot be compared. */
  #isDeclared({ difference, field, isSurplus, isNew }: Deviation): boolean {
    const { kind, path, expected, actual } = difference
    const { baseline, route } = this
    if (kind === fakesKind) return !baseline.emptiesFakes
    const isDeclaredIn = (snapshot: Snapshot, object: KubeObject | undefined): boolean =>
      object !== undefined &&
      (isMadeOnce(object, snapshot) ||
        (path === undefined
          ? // A claim that is no longer needed is usually kept, as a StatefulSet's is.
            isSurplus && isOfKind(PersistentVolumeClaim, object)
          : isInitial(field, object, snapshot) || baseline.holdsRandomData(object, snapshot)))
    // Only the undisturbed runs show which values are random.
    const mayBeRandom = route.expected !== undefined && isNew && !isSurplus && difference.found !== undefined
    const isDefault =
      field.startsWith('spec.') && [expected, actual].every((flat) => !isSet(flat?.object, field))
    return (
      isDefault ||
      runtimeRecords.test(field) ||
      (isSurplus && outlastsChildren(difference)) ||
      mayBeRandom ||
      isDeclaredIn(this.#expected, expected?.object) ||
      isDeclaredIn(this.actual, actual?.object)
    )
  }

  #sortOf(deviation: Deviation): Sort {
    if (
      deviation.condition === 'Ready' &&
      deviation.field.endsWith('.status') &&
      !deviation.isOfFalseCondition
    )
      return 'wrong'
    const { path, actual } = deviation.difference
    // Even a request may not take away a field that someone else's object had.
    const isTaken =
      path && deviation.isMissing && !deviation.isLeftOver && actual?.object && isBuiltIn(actual.object)
    if (!isTaken && this.#isOfRequest(deviation.difference)) return 'decided'
    if (this.#repeatsNumber(deviation.difference)) return 'wrong'
    if (deviation.condition !== undefined) return this.#sortOfCondition(deviation)
    return isOwnRecord(deviation) ? this.#sortOfStatus(deviation) : this.#sortOfEffect(deviation)
  }

  /** A condition describes the present, so one that is left over is stale. */
  #sortOfCondition(deviation: Deviation): Sort {
    const { field, isLeftOver, isSurplus } = deviation
    if (deviation.isOfFalseCondition) return 'record'
    if (field.endsWith('.status')) return isSurplus && !isLeftOver ? 'record' : 'wrong'
    const isStale = this.#followsTrouble ? !hasTime(deviation.difference.found) : deviation.hasDroppedValue
    return isLeftOver && !isSurplus && !deviation.isMissing && isStale ? 'wrong' : 'record'
  }

  #sortOfStatus(deviation: Deviation): Sort {
    const { wanted, found } = deviation
    if (deviation.isMissing) return deviation.isInList && !deviation.isLeftOver ? 'record' : 'wrong'
    if (!deviation.isLeftOver) return 'record'
    if (deviation.isSurplus) return this.#sortOfSurplusStatus(deviation)
    if (deviation.ignoresChange) return hasGrown(wanted, found) ? 'decided' : 'wrong'
    const isChoice = withoutNumbers(wanted) === withoutNumbers(found) || this.#namesObject(found)
    return !this.#followsTrouble || isChoice ? 'decided' : 'wrong'
  }

  #sortOfSurplusStatus(deviation: Deviation): Sort {
    const { found } = deviation
    if (deviation.isDated) return 'record'
    if (deviation.isInList) {
      const isRemoved = this.route.brought.length === 0 && deviation.hasDroppedValue
      const wasObject = this.route.before?.objects.some(({ metadata }) => metadata.name === found)
      return isRemoved || (wasObject && !this.#namesObject(found)) ? 'wrong' : 'record'
    }
    // The text of an error that has passed.
    if (this.#followsTrouble) return /\s/.test(found) ? 'wrong' : 'record'
    return isNumber(found) ? 'decided' : 'kept'
  }

  /** For children, for the fakes, and for what the controller writes into others' objects. */
  #sortOfEffect(deviation: Deviation): Sort {
    const { wanted, found, difference } = deviation
    const { kind, actual } = difference
    if (this.#followsChoice(deviation)) return 'decided'
    if (deviation.isMissing) return 'wrong'
    const isAnnotation = /(^|\.)metadata\.annotations\./.test(deviation.field)
    if (hasTime(found) || (isAnnotation && !deviation.isLeftOver)) return 'record'
    // A service may keep what it was told to retire, and mark it so.
    const isTombstone = kind === fakesKind && !deviation.isLeftOver && !deviation.isNew
    if (deviation.isSurplus) return isTombstone ? 'record' : 'kept'
    const cannotShrink = kind === fakesKind || kind === PersistentVolumeClaim.kind
    if (deviation.isLeftOver)
      return cannotShrink && /^\d/.test(found) && hasGrown(wanted, found) ? 'decided' : 'wrong'
    if (deviation.ignoresChange) return 'wrong'
    // A number in one of Kubernetes' own kinds is a setting, such as replicas, and never a counter.
    const isSetting = isNumber(difference.found) && actual?.object !== undefined && isBuiltIn(actual.object)
    return hasGrown(wanted, found) && !isSetting ? 'record' : 'kept'
  }

  #choiceIn(deviation: Deviation): Replacement[] {
    const { wanted, found } = deviation
    if (!wanted || !found || deviation.condition !== undefined || deviation.ignoresChange) return []
    const isChoice =
      this.route.names.some((names) => names.includes(wanted) && names.includes(found)) ||
      (isOwnRecord(deviation) && this.#sortOfStatus(deviation) !== 'wrong')
    return isChoice ? [[wanted, found]] : []
  }

  /** It has the chosen value in place of the expected one, or belongs to what has been chosen or passed over. */
  #followsChoice({ difference, field, wanted, found, ignoresChange, isSurplus }: Deviation): boolean {
    const place = `${(difference.actual ?? difference.expected)?.label} ${field}`
    const isReplaced = ([one, other]: Replacement): boolean =>
      found !== '' && wanted.replaceAll(one, other) === found
    const isNamed = (choice: Replacement): boolean =>
      choice.slice(isSurplus ? 1 : 0).some((name) => !isNumber(name) && mentions(place, name))
    return (
      !ignoresChange && ([...this.#names, ...this.#choices].some(isReplaced) || this.#choices.some(isNamed))
    )
  }

  /** What has no owner, as in the fakes, may be the work of any request. */
  #isOfRequest({ expected, actual }: Difference): boolean {
    const { requests } = this.route
    const [snapshot, object] = actual ? [this.actual, actual.object] : [this.#expected, expected?.object]
    const owner = object && (ownerIn(snapshot, object) ?? object)
    const label = owner && labelOf(owner.kind, owner.metadata, snapshot.namespace)
    const isOwner = snapshot.standings.some((each) => labelOf(each.kind, each, snapshot.namespace) === label)
    return isOwner ? requests.some((each) => each === label) : requests.length > 0
  }

  /** The owners share out such numbers, as they would ports, and now do not each have one. */
  #repeatsNumber(difference: Difference): boolean {
    return isNumber(difference.found) && this.baseline.isSharedOut(this.route.step, difference)
  }

  /** The controller has written into a spec what an edit took out, so that is the spec now. */
  #isFilledIn({ field, hasDroppedValue, difference: { actual } }: Deviation): boolean {
    const isOwner = this.actual.standings.some(
      (each) => labelOf(each.kind, each, this.actual.namespace) === actual?.label,
    )
    const isGiven = isOwner && !actual?.object?.metadata.ownerReferences
    return isGiven && field.startsWith('spec.') && hasDroppedValue && this.route.brought.length === 0
  }

  #namesObject(value: string): boolean {
    return this.actual.objects.some(({ metadata }) => metadata.name === value)
  }
}

/** A controller keeps its records in a status, or in the annotations of an object that has no owner. */
const isOwnRecord = ({ field, difference: { kind, actual } }: Deviation): boolean =>
  kind !== fakesKind &&
  (field.startsWith('status.') ||
    (field.startsWith('metadata.annotations.') &&
      actual?.object !== undefined &&
      !isBuiltIn(actual.object) &&
      !actual.object.metadata.ownerReferences))

/** The change has made a status name the new value where none was expected, as in "1.2 awaits approval". */
function defers(deviation: Deviation): boolean {
  if (!deviation.field.startsWith('status.') || deviation.isLeftOver || deviation.isInList) return false
  const isNewCondition =
    deviation.isSurplus && deviation.condition !== undefined && deviation.field.endsWith('.status')
  const isOfRuntime = ['Reconciling', 'Stalled'].includes(deviation.condition ?? '')
  return (
    (isNewCondition && !isOfRuntime) || (deviation.hasBroughtValue && !isNumber(deviation.difference.found))
  )
}
