import { hasReason } from '../../failure/api-error.js'
import { controllerOf, isOfKind, type Kind, type KubeObject } from '../../kube/kind.js'
import { Event, Pod } from '../../kube/kinds.js'
import { compileSelector } from '../../kube/selector.js'
import type { Clock } from '../../observe/clock.js'
import type { PodsView } from '../../workloads/causes.js'
import { isPodOf, workloadId, workloadIdsOf } from '../../workloads/pod-owners.js'
import { summaryOfEvent, summaryOfPod } from '../../workloads/summaries.js'
import { Informer } from '../cache/informer.js'
import type { ObjectIndex } from '../cache/object-index.js'
import type { ChildDeps } from './scope.js'

/** Is told of changes, many at a time, with a test of whether they can concern a workload. */
type Listener = (concerns: (workload: KubeObject) => boolean) => void

interface PodWatchOptions {
  namespace: string
  withEvents: boolean
  /** The process's own clock. */
  clock: Clock
}

// The listener looks at all of a workload's pods, so a stream of changes must leave time for other work.
const restPerWork = 9

/** The pods of one namespace, and its Warning Events if the controller may see those. It keeps a summary of each. */
export class PodWatch {
  /** Resolves when each informer has its first list, or has failed to get it. */
  readonly tried: Promise<unknown>
  readonly #stop = new AbortController()
  readonly #clock: Clock
  readonly #listener: Listener
  readonly #pods: Informer
  readonly #events: Informer
  readonly #byUid: ObjectIndex
  readonly #byWorkload: ObjectIndex
  readonly #byRegarded: ObjectIndex
  /** The ids of the workloads whose changes the listener has yet to hear of. */
  #changed = new Set<string>()
  #cancelTimer: (() => void) | undefined
  #restUntil = 0

  constructor(
    deps: Pick<ChildDeps, 'runInformer'>,
    { namespace, withEvents, clock }: PodWatchOptions,
    listener: Listener,
  ) {
    const informer = (kind: Kind, fieldSelector?: string): Informer =>
      new Informer({
        kind,
        selector: compileSelector(),
        fieldSelector,
        transform: summaryOf,
        namespaces: [namespace],
        metadataOnly: false,
      })
    this.#clock = clock
    this.#listener = listener
    this.#pods = informer(Pod)
    this.#events = informer(Event, 'type=Warning,reason!=Unhealthy,reason!=BackOff,reason!=FailedScheduling')
    this.#byUid = this.#pods.addIndex(({ metadata }) => [metadata.uid])
    this.#byWorkload = this.#pods.addIndex((pod) => workloadIdsOf(controllerOf(pod)))
    this.#byRegarded = this.#events.addIndex((event) => [regardedIn(event)?.uid ?? ''])
    const informers = withEvents ? [this.#pods, this.#events] : [this.#pods]
    this.tried = Promise.all(informers.map((each) => this.#run(deps, each)))
  }

  /** There is none until the pods have been listed. */
  viewOf(workload: KubeObject): PodsView | undefined {
    if (!this.#pods.synced) return undefined
    return {
      pods: this.#pods
        .lookUp(this.#byWorkload, workloadId(workload))
        .filter((object) => isOfKind(Pod, object))
        .filter((pod) => isPodOf(workload, pod)),
      warningsAbout: (uid) =>
        this.#events.lookUp(this.#byRegarded, uid).filter((object) => isOfKind(Event, object)),
    }
  }

  stop(): void {
    this.#stop.abort()
    this.#cancelTimer?.()
  }

  #run({ runInformer }: Pick<ChildDeps, 'runInformer'>, informer: Informer): Promise<void> {
    const forbidden = new AbortController()
    let hasFailed = false
    return new Promise((resolve) => {
      informer.listen({
        onChange: ({ object, previous = object }) => [object, previous].forEach((each) => this.#note(each)),
        onSynced: () => (hasFailed ? this.#listener(() => true) : resolve()),
        onError(error) {
          if (hasReason(error, 'Forbidden') && !informer.synced) forbidden.abort()
          hasFailed ||= !informer.synced
          resolve()
        },
      })
      void runInformer(informer, AbortSignal.any([this.#stop.signal, forbidden.signal])).then(resolve)
    })
  }

  #note(changed: KubeObject): void {
    const maker = isOfKind(Pod, changed) ? controllerOf(changed) : regardedIn(changed)
    if (!maker || this.#stop.signal.aborted) return
    if (maker.kind === Pod.kind && !isOfKind(Pod, changed))
      return this.#pods.lookUp(this.#byUid, maker.uid ?? '').forEach((pod) => this.#note(pod))
    for (const id of workloadIdsOf(maker)) this.#changed.add(id)
    const restMs = Math.max(0, this.#restUntil - this.#clock.monotonic())
    this.#cancelTimer ??= this.#clock.after(restMs, () => this.#report())
  }

  #report(): void {
    const [changed, startedAt] = [this.#changed, this.#clock.monotonic()]
    this.#changed = new Set()
    this.#cancelTimer = undefined
    this.#listener((workload) => changed.has(workloadId(workload)))
    const now = this.#clock.monotonic()
    this.#restUntil = now + (now - startedAt) * restPerWork
  }
}

const summaryOf = (object: KubeObject): KubeObject =>
  isOfKind(Pod, object) ? summaryOfPod(object) : isOfKind(Event, object) ? summaryOfEvent(object) : object

const regardedIn = (event: KubeObject): Event['regarding'] =>
  isOfKind(Event, event) ? event.regarding : undefined
