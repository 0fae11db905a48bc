import { UsageError } from '../../base/usage-error.js'
import { fieldOf } from '../../kube/json.js'
import { resourceName } from '../../kube/kind.js'
import { Baseline, type Reordered } from './compare/baseline.js'
import { anonymizing } from './compare/peers.js'
import { eachAlone, knownLeaks, onlyLeaks } from './known-leaks.js'
import type { Backend } from './run/backend.js'
import { findingOf, runScenario, type RunResult } from './run/run-scenario.js'
import type { Disturbance, Run } from './run/run.js'
import { problem } from './scenario/problem.js'
import type { Scenario } from './scenario/scenario.js'
import type { Finding } from './scenario/types.js'
import { learnAnnotations } from './scripts/annotations.js'
import { learnExpiry } from './scripts/expiry.js'
import { givenIn } from './scripts/given.js'
import { arriveInTurn, NotApplicable, pause, without, type Given, type Known } from './scripts/script.js'

/** What the undisturbed runs show. */
export interface Undisturbed extends Known {
  reconciled: string[]
  atRestOnly: string[]
  isKnownLeak: Disturbance['isKnownLeak']
  /** What the undisturbed run itself shows, and that does not stand in the way of a search. */
  findings: Finding[]
}

/** Learns from undisturbed runs how every run should end. There is nothing to learn if there are only admissions. */
export async function learn(
  backend: Backend,
  scenario: Scenario,
): Promise<Undisturbed | { finding: Finding | undefined }> {
  const plain = await runScenario(backend, { undisturbed: 1 })
  const leaks =
    plain.finding && onlyLeaks(plain)
      ? knownLeaks(plain.finding, (await runScenario(backend, { undisturbed: 2 })).finding)
      : undefined
  const isKnownLeak = leaks?.isKnownLeak
  const disturbance = { isKnownLeak }
  const first = leaks ? await runScenario(backend, { undisturbed: 1, disturbance }) : plain
  const hasOnlyAdmissions = scenario.exec === undefined && first.run.supervisor.controllers.length === 0
  if (first.finding || hasOnlyAdmissions) return { finding: first.finding }
  refuseIdleScenario(first)
  const given = await givenIn(first, backend)
  const running = runScenario(backend, { undisturbed: 2, disturbance })
  if (!first.run.isConfined || backend.isSimulated) await running
  const reordering = runReordered(backend, scenario, given, disturbance)
  await Promise.allSettled([running, reordering])
  const second = await running
  const baseline = new Baseline(first, second, scenario.ignored, await reordering)
  if (second.finding) return { finding: second.finding }

  const [disagreement] = baseline.disagreements
  if (disagreement) {
    const problems = disagreement.messages.map((message) =>
      problem('different-state', `In the second of two identical runs, ${message}`),
    )
    return { finding: findingOf(second.run, [], disagreement.step, problems) }
  }
  const atRestOnly = [...new Set([first, second].flatMap(({ run }) => atRestOnlyIn(run)))]
  for (const { run } of [first, second]) {
    const breach = run.invariants.breaches.find(({ name }) => !atRestOnly.includes(name))
    if (breach) return { finding: findingOf(run, [], breach.step, [breach.problem]) }
  }
  const ownedKinds = given.filter(({ role }) => role === 'owner').map(({ kind }) => kind)
  const reconciled = [...ownedKinds, ...first.run.supervisor.controllers.map(({ kind }) => kind)].map(
    resourceName,
  )
  const timeMoves =
    backend.isSimulated &&
    scenario.faults.some((fault) =>
      ['time-passes', 'failing-pod', 'edit-meanwhile', 'outside-outage'].includes(fault),
    )
  const time = timeMoves ? await learnExpiry(backend, scenario) : {}
  const annotations =
    backend.isSimulated && scenario.faults.includes('edited') ? await learnAnnotations(backend) : undefined
  const denial = first.denial ?? second.denial
  const findings = [...(leaks?.findings ?? []), ...(denial ? eachAlone(denial) : [])]
  return {
    baseline,
    ...time,
    annotations,
    given,
    run: first.run,
    reconciled,
    atRestOnly,
    isKnownLeak,
    findings,
  }
}

/** A call and a write cannot be one step, so an invariant that an undisturbed call breaks is meant for the state at rest. */
const atRestOnlyIn = ({ invariants }: Run): string[] => [
  ...invariants.atRestOnly,
  ...invariants.breaches.filter(({ isOfCall }) => isOfCall).map(({ name }) => name),
]

/** If several owners have one kind, plays the scenario with those arriving last, in reverse order. */
async function runReordered(
  backend: Backend,
  scenario: Scenario,
  given: Given[],
  disturbance: Partial<Disturbance>,
): Promise<Reordered | undefined> {
  const owners = given.filter(({ role }) => role === 'owner')
  const peers = owners.filter((owner) => owners.some((other) => other !== owner && other.kind === owner.kind))
  const [head, ...rest] = peers.toReversed()
  if (!head) return undefined
  try {
    const recording = await runScenario(backend, {
      undisturbed: 3,
      disturbance,
      play: (player) =>
        player.playThrough(undefined, async () => {
          await player.run.begin([...without(given, peers), head.manifest])
          // If it has not been served by then, nothing is learned.
          await pause(player, scenario.quietMs)
          await arriveInTurn(player, rest)
        }),
    })
    return { recording, anonymous: anonymizing(ownTextsOf(peers)) }
  } catch (error) {
    if (error instanceof NotApplicable) return undefined
    throw error
  }
}

/** Their names, and the texts that not all of their specs have. */
function ownTextsOf(peers: Given[]): string[] {
  const texts = peers.map(({ manifest }) =>
    [...JSON.stringify(fieldOf(manifest, 'spec') ?? {}).matchAll(/[:[,]"([^"]+)"(?!:)/g)].map(
      ([, text = '']) => text,
    ),
  )
  return [
    ...peers.map(({ address }) => address.name),
    ...texts.flat().filter((text) => !texts.every((own) => own.includes(text))),
  ]
}

/** If the controllers write nothing, no fault can be injected and the check would pass without testing them. */
function refuseIdleScenario({ run, steps }: RunResult): void {
  if (steps.some(({ writes }) => writes.length > 0)) return
  const kinds = [...new Set(run.supervisor.controllers.map(({ kind }) => kind.kind))].join(' or ')
  throw new UsageError(
    `The controllers wrote nothing, so there is nothing to check. Apply ${kinds ? `a ${kinds}` : 'an object'} that they act on.`,
  )
}
