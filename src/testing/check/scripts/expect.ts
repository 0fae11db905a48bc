// Judges a run that has come to its objects by another route.
import { isFields, isList } from '../../../kube/json.js'
import { PersistentVolumeClaim } from '../../../kube/kinds.js'
import type { AnyManifest } from '../../manifests.js'
import { describeDifference, type Difference } from '../compare/differences.js'
import { History, type Route, type Verdict } from '../compare/history.js'
import { labelOf, type Snapshot } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { targetOf } from '../run/traffic.js'
import { failOn, problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import { readableData } from './edits.js'
import { outlivesLaterEdits } from './later-edits.js'
import { manifestsOf, type Known } from './script.js'

export interface Expectation extends Partial<Pick<Route, 'step' | 'expected' | 'before'>> {
  /** The objects before an edit, and after it. The controller may refuse an edit, and say so. */
  edit?: { from: readonly AnyManifest[]; to: readonly AnyManifest[] }
  /** The controller hears of the change at once, so it may not leave it to a far timer, such as that of a renewal. */
  isPrompt?: boolean
  /** What is surplus is not judged, since it may be rightly kept. */
  mayKeep?: boolean
  /** Objects that only the script has made. */
  isForeign?: (object: Snapshot['objects'][number]) => boolean
}

export interface Arrival {
  snapshot: Snapshot
  /** The run has been probed or has waited long, or an edit was refused, so a later state would prove nothing. */
  isSpent: boolean
  isRefused?: boolean
}

const longWaitMs = 60_000
const refusalMs = 5 * 60_000
export const promptMs = 2 * 3_600_000

/** Fails unless the run honours its specs and inputs as a run with no history does. */
export async function expectState(
  player: Player,
  known: Known,
  expectation: Expectation = {},
): Promise<Arrival> {
  const { run } = player
  const { baseline } = known
  const { step = 0, edit, isForeign = () => false } = expectation
  const route = routeOf(known, expectation)
  const judge = (snapshot: Snapshot): Verdict =>
    new History(baseline, route, {
      ...snapshot,
      objects: snapshot.objects.filter((each) => !isForeign(each)),
    }).verdict
  const problemsOf = (differences: Difference[]): Problem[] =>
    differences.map((each) =>
      problem('different-state', describeDifference(each, expectation.expected && 'without that history')),
    )
  const startedAt = run.environment.clock.monotonic()
  // An owner that is Stalled only later, as by a rollout's deadline, has ignored the edit and not refused it.
  const isRefusal = (now: Snapshot): boolean =>
    edit !== undefined &&
    run.environment.clock.monotonic() - startedAt < refusalMs &&
    refusesEdit(player, now, route)
  const settle = (mostWaitMs?: number): Promise<Snapshot> =>
    player.settle({
      mostWaitMs,
      countProblems: (now) => (isRefusal(now) ? 0 : allOf(judge(now)).length),
      quietMs: 3 * run.scenario.quietMs,
      unfinished: (route.expected ?? baseline.snapshotAfter(step)).unfinished,
      resyncs: true,
    })

  const mostWaitMs = expectation.isPrompt && run.environment.simulate ? promptMs : undefined
  const soon = await settle(mostWaitMs)
  const first = judge(soon)
  // An old revision may be kept for longer.
  const snapshot = mostWaitMs && first.wrong.length === 0 && allOf(first).length > 0 ? await settle() : soon
  const { wrong, decided, kept, isDeferred } = snapshot === soon ? first : judge(snapshot)
  const hasDoubts = decided.length + kept.length > 0
  // A Stalled owner names the new value too, and whether that is a refusal has been decided above.
  const isStalled = snapshot.standings.some(({ standing }) => standing?.state === 'Stalled')
  if ((edit && isDeferred && !isStalled) || isRefusal(snapshot))
    return { snapshot, isSpent: wrong.length > 0 || hasDoubts, isRefused: wrong.length > 0 }
  failOn(problemsOf(wrong))
  if (!hasDoubts && !route.expected) failOn(baseline.brokenCopies(step, baseline.flatten(snapshot)))
  await player.checkInvariants({ isOnRoute: route.expected === undefined })
  if (!hasDoubts) return { snapshot, isSpent: false }
  if (run.isBaseline) return { snapshot, isSpent: run.environment.clock.monotonic() - startedAt > longWaitMs }

  // The wait may have ended a TTL, or brought a schedule's next slot.
  const now = allOf(judge(await run.snapshot()))
  const lasting = (differences: Difference[]) => differences.filter((each) => isAmong(each, now))
  failOn(await run.probe(() => changesByRestart(lasting(decided))))
  const manifests = edit?.to ?? manifestsOf(known.given)
  const probe = {
    kept: lasting(kept).filter((each) => !expectation.mayKeep || each.wanted !== undefined),
    manifests,
    others: edit?.from ?? [],
    judge,
  }
  failOn(problemsOf(await run.probe(() => outlivesLaterEdits(player, known, probe))))
  return { snapshot, isSpent: true }

  async function changesByRestart(differences: Difference[]): Promise<Problem[]> {
    if (differences.length === 0) return []
    run.crash()
    const after = allOf(judge(await player.settle({ quietMs: run.scenario.quietMs, unfinished: Infinity })))
    return problemsOf(differences.filter((each) => !isAmong(each, after))).map(({ type, message }) =>
      problem(type, `${message}. Only a restart changes that`),
    )
  }
}

const allOf = ({ wrong, decided, kept }: Verdict): Difference[] => [...wrong, ...decided, ...kept]

const isAmong = ({ key, path }: Difference, differences: Difference[]): boolean =>
  differences.some((other) => other.key === key && other.path === path)

function routeOf({ given, baseline }: Known, { step = 0, expected, before, edit }: Expectation): Route {
  const { namespace } = baseline.snapshotAfter(0)
  const [from, to] = [valuesIn(edit?.from ?? []), valuesIn(edit?.to ?? [])]
  const onlyIn = (one: Map<string, string>, other: Map<string, string>): string[] =>
    [...one].filter(([place]) => !other.has(place)).map(([, value]) => value)
  return {
    ...{ step, expected, before, dropped: onlyIn(from, to), brought: onlyIn(to, from) },
    requests: given
      .filter((each) => each.isRequest)
      .map(({ kind, address }) => labelOf(kind.kind, address, namespace)),
    names: given.map((one) =>
      given.filter(({ kind }) => kind === one.kind).map(({ address }) => address.name),
    ),
  }
}

/** Each value, by its field and itself. An item of a list is the same wherever it stands. */
function valuesIn(manifests: readonly AnyManifest[]): Map<string, string> {
  const values = new Map<string, string>()
  for (const manifest of manifests) {
    const { kind, metadata, spec } = manifest
    const walk = (value: unknown, path: string): void => {
      if (isList(value)) for (const item of value) walk(item, path)
      else if (isFields(value))
        for (const [name, inner] of Object.entries(value)) walk(inner, `${path}.${name}`)
      else if (value !== undefined) {
        const text = typeof value === 'string' ? value : JSON.stringify(value)
        values.set(`${kind} ${metadata.name} ${path} ${text}`, text)
      }
    }
    walk({ metadata, spec, data: readableData(manifest) }, '')
  }
  return values
}

/**
 * A controller may be Stalled by an edit, and say why. It may not go on reporting what was wrong before the edit, or
 * fail at a write that it would not have needed for a new object.
 */
function refusesEdit(player: Player, { standings }: Snapshot, { before, dropped, brought }: Route): boolean {
  // The same complaint about the new value is no news.
  const gistOf = (message = ''): string =>
    [...dropped, ...brought]
      .sort((a, b) => b.length - a.length)
      .reduce((text, value) => text.replaceAll(value, ''), message)
  const isNew = (message: string): boolean =>
    !before?.standings.some(({ standing }) => gistOf(standing?.message) === gistOf(message))
  return (
    invalidTargets(player).length === 0 &&
    standings.some(
      ({ standing }) =>
        standing?.state === 'Stalled' && standing.reason !== 'RetriesExhausted' && isNew(standing.message),
    )
  )
}

/** What the server refused as invalid at the last write in this step. A claim can only grow, and only where its class allows that. */
const invalidTargets = ({ run }: Player): string[] =>
  [...new Map(run.traffic.writes.map((write) => [write.target, write])).values()]
    .filter(({ target, isInvalid }) => isInvalid && !target.startsWith(`${PersistentVolumeClaim.plural}/`))
    .map(({ target }) => target)

/** A controller must find out that it cannot make a child anew before it deletes the one that works. */
export function lostToInvalidWrite(player: Player, before: Snapshot, now: Snapshot): Problem[] {
  const { scope } = player.run
  const invalid = invalidTargets(player)
  return before.objects
    .filter(({ metadata }) => now.objects.every((each) => each.metadata.uid !== metadata.uid))
    .map(({ metadata }) =>
      targetOf(scope.created.get(metadata.uid)?.kind.plural ?? '', metadata, scope.namespace),
    )
    .filter((target) => invalid.includes(target))
    .map((target) =>
      problem('different-state', `${target} is deleted, and then its replacement is refused as invalid`),
    )
}
