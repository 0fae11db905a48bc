import { equal } from '../../kube/json.js'
import type { KubeObject } from '../../kube/kind.js'
import { Event, Pod } from '../../kube/kinds.js'
import type { Clock } from '../../observe/clock.js'
import type { PodsView } from '../../workloads/causes.js'
import { isDeclared } from '../rbac/permissions.js'
import type { Slot } from '../state/key-states.js'
import { PodWatch } from './pod-watch.js'
import type { ChildDeps, ChildScope } from './scope.js'

/** What an owner has asked about the pods of one workload, and the answer that it got. */
interface Question {
  workload: KubeObject
  ask: (view: PodsView) => unknown
  answer?: unknown
  /** The tick of the last reconcile that asked. */
  askedBy: number
}

interface WatchedNamespace {
  watch: PodWatch
  /** By the owner's key, and then by the question's id. */
  questions: Map<string, Map<string, Question>>
}

/** An owner that waits for a child. */
interface Wait {
  namespaces: Set<string>
  /** The tick of the last reconcile that waited. */
  renewedBy: number
}

/** Each costs two connections. Beyond this many, an owner quotes only its child. */
const mostNamespaces = 100

const byController = new WeakMap<ChildDeps, ChildWaits>()

/** The waits of one controller, which exist once one of its owners has waited. */
export function waitsOf(deps: ChildDeps): ChildWaits {
  const waits = byController.get(deps) ?? new ChildWaits(deps)
  byController.set(deps, waits)
  return waits
}

/** Knows which owners wait for a child. It watches the pods of a namespace only while one waits for a workload there. */
class ChildWaits {
  readonly #deps: ChildDeps
  readonly #namespaces = new Map<string, WatchedNamespace>()

  constructor(deps: ChildDeps) {
    this.#deps = deps
  }

  /** A wait, and each of its questions, lasts until a reconcile concludes without it. */
  readonly #slot: Slot<Wait> = {
    followsChildren: true,
    concluded: (wait, key, startedAt) => {
      if (wait.renewedBy !== startedAt) this.#deps.states.delete(key, this.#slot)
      else this.#forget(key, wait, ({ askedBy }) => askedBy !== startedAt)
    },
    dispose: (wait, key) => this.#forget(key, wait, () => true),
  }

  /** Notes that the reconciled object waits for a child. */
  begin({ reconciled: { key }, startedAt }: ChildScope): Wait {
    const wait = this.#deps.states.ensure(key, this.#slot, () => ({
      namespaces: new Set<string>(),
      renewedBy: 0,
    }))
    wait.renewedBy = startedAt
    return wait
  }

  /**
   * Asks about a workload's pods, and reconciles the owner again when the answer changes. `topic` tells the questions
   * about one workload apart. It resolves to `undefined` if the pods cannot be watched.
   */
  async ask<Answer>(
    scope: ChildScope,
    workload: KubeObject,
    topic: string,
    ask: (view: PodsView) => Answer,
  ): Promise<{ answer: Answer; view: PodsView } | undefined> {
    const { key } = scope.reconciled
    const { namespace = '', uid } = workload.metadata
    const wait = this.begin(scope)
    const { watch, questions } =
      this.#namespaces.get(namespace) ?? this.#start(namespace, scope.world.processClock) ?? {}
    if (!watch || !questions) return undefined
    const question: Question = { workload, ask, askedBy: scope.startedAt }
    wait.namespaces.add(namespace)
    questions.set(key, (questions.get(key) ?? new Map<string, Question>()).set(`${topic} ${uid}`, question))
    await watch.tried
    const view = watch.viewOf(workload)
    return view && { answer: (question.answer = ask(view)), view }
  }

  #start(namespace: string, clock: Clock): WatchedNamespace | undefined {
    const { config, queue } = this.#deps
    if (this.#namespaces.size >= mostNamespaces || !isDeclared(config, 'watch', Pod)) return undefined
    const questions: WatchedNamespace['questions'] = new Map()
    const hasNewAnswer = ({ workload, ask, answer }: Question): boolean => {
      const view = watch.viewOf(workload)
      try {
        return view !== undefined && !equal(answer, ask(view))
      } catch {
        // The reconcile asks again, and reports the error.
        return true
      }
    }
    const withEvents = isDeclared(config, 'watch', Event)
    const watch = new PodWatch(this.#deps, { namespace, withEvents, clock }, (concerns) => {
      for (const [key, asked] of questions)
        if ([...asked.values()].some((each) => concerns(each.workload) && hasNewAnswer(each)))
          queue.wake(key, 'event')
    })
    const watched = { watch, questions }
    this.#namespaces.set(namespace, watched)
    return watched
  }

  #forget(key: string, { namespaces }: Wait, isOver: (question: Question) => boolean): void {
    for (const namespace of namespaces) {
      const { watch, questions } = this.#namespaces.get(namespace) ?? {}
      const asked = questions?.get(key) ?? new Map<string, Question>()
      for (const [id, question] of asked) if (isOver(question)) asked.delete(id)
      if (asked.size > 0) continue
      namespaces.delete(namespace)
      questions?.delete(key)
      if (questions?.size) continue
      watch?.stop()
      this.#namespaces.delete(namespace)
    }
  }
}
