// Decides who may change a `{ owner: false }` target. Only a fresh reconcile of its holder shows whether two objects
// disagree, since both may be about to apply the same new content. So one that finds other content asks for that
// reconcile, and waits. A new process has forgotten the answers, and asks again.
import { TerminalError, TransientError } from '../../failure/errors.js'
import { keyOf, objectId, type KubeObject } from '../../kube/kind.js'
import type { Slot } from '../state/key-states.js'
import type { Queue } from '../watches/event-source.js'
import type { Target } from '../write/write.js'
import type { ChildScope } from './scope.js'

/** What one object applies, and who waits to hear of that. Each number is a tick. */
interface Holding {
  /** By target: the digest of the content, and the start of the reconcile that last applied it. */
  applied: Map<string, { content: string; startedAt: number }>
  /** The start of its last reconcile that concluded. */
  concludedFrom: number
  /** By key: when each asked. */
  askers: Map<string, number>
  queue: Queue
}

interface Question {
  holder: string
  content: string
  askedAt: number
  /** By the monotonic clock. */
  askedAtMs: number
}

const holdings: Slot<Holding> = {
  concluded(holding, _, startedAt) {
    const dropped = [...holding.applied].filter(([, applied]) => applied.startedAt !== startedAt)
    for (const [target] of dropped) holding.applied.delete(target)
    answer(holding, dropped.length > 0 ? 0 : holding.concludedFrom, startedAt)
    holding.concludedFrom = startedAt
  },
  dispose: (holding) => answer(holding, 0, Infinity),
}

/** An object's questions, by target. */
const questions: Slot<Map<string, Question>> = {}

/** Wakes those that asked between two ticks. An earlier one has its answer, and to wake it again could start a loop. */
function answer({ askers, queue }: Holding, from: number, to: number): void {
  for (const [asker, askedAt] of askers) {
    if (askedAt < from || askedAt > to) continue
    askers.delete(asker)
    queue.wake(asker, 'event')
  }
}

const holdingOf = ({ states, deps: { queue } }: ChildScope, key: string): Holding =>
  states.ensure(key, holdings, () => ({ applied: new Map(), concludedFrom: 0, askers: new Map(), queue }))

/** Notes that the reconciled object has applied this content, or has found it there. */
export function noteApplied(scope: ChildScope, { kind, address }: Target, content: string): void {
  const { reconciled, states, startedAt } = scope
  const target = objectId(kind, address)
  const holding = holdingOf(scope, reconciled.key)
  const before = holding.applied.get(target)
  holding.applied.set(target, { content, startedAt })
  answer(holding, before?.content === content ? before.startedAt : 0, startedAt)
  states.get(reconciled.key, questions)?.delete(target)
}

/** A holder on another replica cannot be asked. It gets this long to apply the new content itself. */
const otherReplicaMs = 10_000

/** Who holds the target once the reconciled object has changed it. It throws if the holder may want other content. */
export function nextHolder(
  scope: ChildScope,
  { kind, address }: Target,
  holder: string | undefined,
  content: string,
): string {
  const { reconciled, watches, world, deps } = scope
  const holderObject = holder === undefined ? undefined : watches.object(holder)
  // An object that is being deleted holds nothing, and its cleanup is never refused.
  if (!holder || !isAlive(holderObject) || !isAlive(reconciled.current)) return reconciled.key
  if (scope.hooks.some((hooks) => hooks.holdsBack?.(holderObject))) return reconciled.key

  const target = objectId(kind, address)
  const holding = deps.isHeld(holder) ? holdingOf(scope, holder) : undefined
  const applied = holding?.applied.get(target)
  if (applied?.content === content) return holder

  const { askedAt, askedAtMs } = ask(scope, target, holder, content)
  const waitedMs = world.clock.monotonic() - askedAtMs
  const [other, subject] = [`${reconciled.kind.kind} ${holder}`, `${kind.kind} ${keyOf(address)}`]
  const waiting = `Waiting for a reconcile of ${other}, which last applied ${subject}`
  if (!holding) {
    if (waitedMs >= otherReplicaMs && isStuck(scope, holderObject)) return reconciled.key
    throw new TransientError(
      `${waiting}, on another replica. If the two want different content, use another name.`,
    )
  }

  holding.askers.set(reconciled.key, askedAt)
  if (applied && applied.startedAt > askedAt) {
    throw new TerminalError(
      `${other} has applied other content to ${subject}. Use another name, or change only your own fields with ctx.patch.`,
      { reason: 'AppliedByAnother' },
    )
  }
  // The holder has not applied the target when it was asked to, whether it has stopped, is failing or hangs.
  if (holding.concludedFrom > askedAt || waitedMs >= deps.config.timeoutMs) return reconciled.key
  // The answer ends this wait, so there is no need to poll for it.
  throw new TransientError(waiting, { retryAfter: Math.min(60_000, deps.config.timeoutMs) })
}

/** Asking for the first time reconciles the holder. */
function ask(
  { reconciled, states, world, deps }: ChildScope,
  target: string,
  holder: string,
  content: string,
): Question {
  const asked = states.ensure(reconciled.key, questions, () => new Map())
  const earlier = asked.get(target)
  if (earlier?.holder === holder && earlier.content === content) return earlier
  const question = { holder, content, askedAt: states.tick(), askedAtMs: world.clock.monotonic() }
  asked.set(target, question)
  deps.queue.wake(holder, 'event')
  return question
}

const isAlive = (object: KubeObject | undefined): object is KubeObject =>
  object !== undefined && !object.metadata.deletionTimestamp

function isStuck({ deps }: ChildScope, holder: KubeObject): boolean {
  const { state, reason = '' } = deps.status.read(holder).standing ?? {}
  return state === 'Stalled' || ['Retriable', 'Transient', 'Capacity'].includes(reason)
}
