// Pods that fail after everything has settled.
import { controllerOf } from '../../../kube/kind.js'
import { Pod } from '../../../kube/kinds.js'
import { isMadeOnce } from '../compare/made-once.js'
import { labelOf, type Snapshot } from '../compare/snapshot.js'
import type { Player } from '../run/player.js'
import { targetOf } from '../run/traffic.js'
import { problem } from '../scenario/problem.js'
import { expectState } from './expect.js'
import { NotApplicable, pause, script, type Known, type Script } from './script.js'

const mostPods = 3
const allPods = Pod.plural

export function podScripts(known: Known): Script[] {
  const step = stepWithPods(known)
  if (step === undefined) return []
  const targets = [
    ...new Set(servingPods(known, known.baseline.snapshotAfter(step)).map(({ target }) => target)),
  ]
  const chosen = [...new Set([...targets.slice(0, mostPods - 1), ...targets.slice(-1)])]
  return [...chosen, allPods].flatMap((target) => [
    script({ fault: 'failing-pod', step, target }, (player) => failForAWhile(player, known, step, target)),
    script({ fault: 'lost-pod', step, target }, (player) => lose(player, known, step, target)),
  ])
}

export function stepWithPods(known: Known): number | undefined {
  const steps = [...known.run.scenario.steps.keys()].slice(0, -1)
  return steps.find((step) => servingPods(known, known.baseline.snapshotAfter(step)).length > 0)
}

/** Those that are meant to go on running. A Job rightly counts a lost pod as a failure. */
function servingPods({ baseline, given }: Known, snapshot: Snapshot): { pod: Pod; target: string }[] {
  const isGiven = ({ metadata }: Pod): boolean =>
    given.some(({ kind, address }) => kind.kind === Pod.kind && address.name === metadata.name)
  return snapshot.pods
    .filter((pod) => pod.status?.phase === 'Running' && pod.spec?.restartPolicy === 'Always')
    .filter((pod) => controllerOf(pod) && !isGiven(pod) && !isMadeOnce(pod, snapshot))
    .map((pod) => ({ pod, target: baseline.mask(targetOf(Pod.plural, pod.metadata, snapshot.namespace)) }))
    .sort((a, b) => a.target.localeCompare(b.target))
}

/** Plays the scenario up to the step, and finds the pods in this run. */
export async function reachPods(
  player: Player,
  known: Known,
  step: number,
  target = allPods,
): Promise<Pod[]> {
  await player.playThrough(step)
  const serving = servingPods(known, await pause(player))
  const pods = target === allPods ? serving : serving.filter((each) => each.target === target).slice(0, 1)
  if (pods.length === 0) throw new NotApplicable()
  return pods.map(({ pod }) => pod)
}

/** Turns pods unready, by default all that go on running. Resolves to what makes those that are left ready again. */
export async function failPods({ run }: Player, known: Known, some?: Pod[]): Promise<() => Promise<void>> {
  const pods = some ?? servingPods(known, await run.snapshot()).map(({ pod }) => pod)
  for (const pod of pods) await run.environment.pods.setReady(pod, false)
  return async () => {
    const left = (await run.snapshot()).pods.map(({ metadata }) => metadata.uid)
    for (const pod of pods)
      if (left.includes(pod.metadata.uid)) await run.environment.pods.setReady(pod, true)
  }
}

async function failForAWhile(player: Player, known: Known, step: number, target: string): Promise<void> {
  const { run } = player
  const pods = await reachPods(player, known, step, target)
  run.noteFault(`${target === allPods ? 'every pod' : target} is unready for a while`)
  const recover = await failPods(player, known, pods)
  let before = await pause(player)
  // A failover usually waits for some time.
  if (known.isTimeless) before = await run.view.advance('5m').then(() => pause(player))
  run.note('check: the pods that are left are ready again')
  await recover()
  await pause(player)
  await expectState(player, known, { step, before })
}

async function lose(player: Player, known: Known, step: number, target: string): Promise<void> {
  const { run } = player
  const pods = await reachPods(player, known, step, target)
  const before = await run.snapshot()
  const countIn = (snapshot: Snapshot): number => servingPods(known, snapshot).length
  run.noteFault(`${target === allPods ? 'every pod' : target} is evicted`)
  for (const pod of pods) await run.environment.pods.end(pod, { ends: 'eviction' })
  await pause(player)
  const labels = pods.map(({ kind, metadata }) => labelOf(kind, metadata, before.namespace))
  const isRefused = ({ standings }: Snapshot) =>
    standings.some(({ standing }) => standing?.state === 'Stalled')
  await player.settleWithout(
    (now) =>
      countIn(now) < countIn(before) && !isRefused(now)
        ? [problem('different-state', `${labels[0]} is evicted, and no pod has taken its place`)]
        : [],
    { resyncs: true },
  )
  await expectState(player, known, { step, before })
}
