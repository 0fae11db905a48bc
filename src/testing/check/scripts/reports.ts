// An owner that waits for its pods must report what becomes of them.
import { isOfKind, type KubeObject } from '../../../kube/kind.js'
import { Job, Pod } from '../../../kube/kinds.js'
import type { PodOutcome } from '../../pods/outcome.js'
import { runtimeRecords } from '../compare/history.js'
import { ownerIn } from '../compare/made-once.js'
import { labelOf, type Snapshot } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import type { PlannedFault } from '../scenario/plan.js'
import { failOn, problem } from '../scenario/problem.js'
import type { Problem } from '../scenario/types.js'
import { failPods, stepWithPods } from './pods.js'
import { beginWith, manifestsOf, NotApplicable, pause, script, type Known, type Script } from './script.js'

const dayMs = 86_400_000
const mostPods = 12

const isWork = (object: KubeObject): boolean =>
  isOfKind(Job, object) || (isOfKind(Pod, object) && object.spec?.restartPolicy !== 'Always')

const countWork = ({ createdByController }: Snapshot): number => createdByController.filter(isWork).length

export function reportScripts(known: Known): Script[] {
  const usual = known.baseline.snapshotAfter(0)
  // The user's script may let pods fail already.
  if (known.run.scenario.pods) return []
  const compared = (
    planned: Pick<PlannedFault, 'fault'> & Partial<PlannedFault>,
    outcome: PodOutcome,
    play: (player: Player, waiting: Snapshot) => Promise<void>,
  ): Script => ({
    ...script(planned, (player, reference) => {
      const waiting = reference?.steps[0]?.settled
      if (!waiting) throw new NotApplicable()
      return play(player, waiting)
    }),
    reference: async (player) =>
      player.record(await begin(player, known, 'the pods get no further', outcome)),
    isTriedAlone: true,
    waitsOnPurpose: true,
  })
  const ofWork = [failWork, deleteWork].map((play, at) =>
    compared({ fault: 'failing-job', nth: at + 1, target: 'pods' }, running, (player, waiting) =>
      play(player, known, waiting),
    ),
  )
  const ofServers = compared({ fault: 'still-ready' }, pending, (player, waiting) =>
    failServers(player, known, waiting),
  )
  return [
    ...(countWork(usual) > 0 ? ofWork : []),
    ...(stepWithPods(known) === 0 && countWork(usual) === 0 ? [ofServers] : []),
  ]
}

const running: PodOutcome = { ends: 'never' }
const pending: PodOutcome = { waiting: 'ContainerCreating', ends: 'never' }

async function begin(player: Player, { given }: Known, what: string, outcome: PodOutcome): Promise<Snapshot> {
  // The invariants count on pods that do well.
  player.run.invariants.isSuspended = true
  player.run.outcomeOf = (pod) => (outcome === pending || isWork(pod) ? outcome : undefined)
  await beginWith(player, what, manifestsOf(given))
  return pause(player)
}

async function failWork(player: Player, known: Known, waiting: Snapshot): Promise<void> {
  await begin(player, known, 'each pod that is meant to end exits with 1', { exitCode: 1 })
  // A Job waits up to six minutes before each further pod.
  for (let tries = 0; (await pause(player)).unfinished > 0; tries++) {
    if (tries === mostPods) throw new NotApplicable()
    await player.run.view.advance('6m')
  }
  await expectReport(player, known, waiting, 'has failed')
}

async function deleteWork(player: Player, known: Known, waiting: Snapshot): Promise<void> {
  const { run } = player
  await begin(player, known, 'each Job, and each pod that is meant to end, is deleted while it runs', running)
  for (const { kind, object } of run.scope.objects())
    if (isWork(object) && run.scope.created.has(object.metadata.uid))
      await run.view.client.delete(kind, object, { propagation: 'Background' })
  await pause(player)
  await expectReport(player, known, waiting, 'is deleted')
}

async function expectReport(player: Player, known: Known, waiting: Snapshot, what: string): Promise<void> {
  const usual = known.baseline.snapshotAfter(0)
  const owners = waitingOwners(known, waiting, isWork)
  // If there is more work than usual, another try is under way.
  const problemsWith = (now: Snapshot): Problem[] =>
    (countWork(now) > countWork(usual) ? [] : owners).flatMap((label) => {
      const as = reportsAlike(known, label, now, usual)
        ? 'has succeeded'
        : reportsAlike(known, label, now, waiting) && 'is running'
      return as ? problem('different-state', `${label} reports that its work ${as}, but that ${what}`) : []
    })
  await player.settleWithout(problemsWith, { mostWaitMs: dayMs, resyncs: true })
  if (player.run.scenario.mayDeleteEarly) failOn(player.leftovers(await player.deleteAndSettle()))
}

async function failServers(player: Player, known: Known, waiting: Snapshot): Promise<void> {
  const owners = waitingOwners(known, waiting, () => true)
  await player.playThrough(0)
  player.run.invariants.isSuspended = true
  player.run.noteFault('every pod is unready from now on')
  const before = await player.run.snapshot()
  await failPods(player, known)
  await pause(player)
  const isReplaced = ({ pods }: Snapshot): boolean =>
    pods.some(({ metadata }) => before.pods.every((each) => each.metadata.uid !== metadata.uid))
  await player.settleWithout(
    (now) =>
      (isReplaced(now) ? [] : owners)
        .filter((label) => reportsAlike(known, label, now, before))
        .map((label) =>
          problem(
            'different-state',
            `${label} waits for its pods at first, but reports nothing when they fail`,
          ),
        ),
    { mostWaitMs: dayMs, resyncs: true, unfinished: Infinity },
  )
}

/** The labels of the owners that have such a child, and are Ready only once the pods have got further. */
function waitingOwners(
  { baseline }: Known,
  waiting: Snapshot,
  isWanted: (child: KubeObject) => boolean,
): string[] {
  const readyIn = ({ standings, namespace }: Snapshot): string[] =>
    standings
      .filter(({ standing }) => standing?.state === 'Ready')
      .map((each) => labelOf(each.kind, each, namespace))
  const owners = waiting.objects
    .filter(isWanted)
    .flatMap((child) => ownerIn(waiting, child) ?? [])
    .map(({ kind, metadata }) => labelOf(kind, metadata, waiting.namespace))
  return readyIn(baseline.snapshotAfter(0)).filter(
    (label) => owners.includes(label) && !readyIn(waiting).includes(label),
  )
}

function reportsAlike({ baseline }: Known, label: string, one: Snapshot, other: Snapshot): boolean {
  const stateIn = (snapshot: Snapshot) =>
    baseline.flatten({
      ...snapshot,
      fakes: undefined,
      objects: snapshot.objects.filter(
        ({ kind, metadata }) => labelOf(kind, metadata, snapshot.namespace) === label,
      ),
    })
  return baseline
    .unexplained(0, stateIn(one), stateIn(other))
    .every(({ path = '' }) => runtimeRecords.test(path))
}
