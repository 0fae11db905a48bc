import { hasReason } from '../../failure/api-error.js'
import { isOfKind, type Kind, type KubeObject } from '../../kube/kind.js'
import { Event, Pod } from '../../kube/kinds.js'
import { compileSelector } from '../../kube/selector.js'
import type { PodsView } from '../../workloads/causes.js'
import { isPodOf } from '../../workloads/pod-owners.js'
import { Informer } from '../cache/informer.js'
import type { ObjectIndex } from '../cache/object-index.js'
import type { ChildDeps } from './scope.js'

/** Is told of each change, with a test of whether it can concern a workload. */
type Listener = (concerns: (workload: KubeObject) => boolean) => void

/** The pods of one namespace, and its Warning Events if the controller may see those. */
export class PodWatch {
  /** Resolves when each informer has its first list, or has failed to get it. */
  readonly tried: Promise<unknown>
  readonly #stop = new AbortController()
  readonly #pods: Informer
  readonly #events: Informer
  readonly #byUid: ObjectIndex
  readonly #byRegarded: ObjectIndex

  constructor(deps: ChildDeps, namespace: string, withEvents: boolean, listener: Listener) {
    const informer = (kind: Kind, fieldSelector?: string): Informer =>
      new Informer({
        kind,
        selector: compileSelector(),
        fieldSelector,
        namespaces: [namespace],
        metadataOnly: false,
      })
    this.#pods = informer(Pod)
    this.#events = informer(Event, 'type=Warning,reason!=Unhealthy,reason!=BackOff,reason!=FailedScheduling')
    this.#byUid = this.#pods.addIndex(({ metadata }) => [metadata.uid])
    this.#byRegarded = this.#events.addIndex((event) => [regardedIn(event)?.uid ?? ''])
    const informers = withEvents ? [this.#pods, this.#events] : [this.#pods]
    this.tried = Promise.all(informers.map((each) => this.#run(deps, each, listener)))
  }

  /** There is none until the pods have been listed. */
  viewOf(workload: KubeObject): PodsView | undefined {
    if (!this.#pods.synced) return undefined
    return {
      pods: this.#pods
        .all()
        .filter((object) => isOfKind(Pod, object))
        .filter((pod) => isPodOf(workload, pod)),
      warningsAbout: (uid) =>
        this.#events.lookUp(this.#byRegarded, uid).filter((object) => isOfKind(Event, object)),
    }
  }

  stop(): void {
    this.#stop.abort()
  }

  #run({ runInformer }: ChildDeps, informer: Informer, listener: Listener): Promise<void> {
    const forbidden = new AbortController()
    let hasFailed = false
    return new Promise((resolve) => {
      informer.listen({
        onChange: ({ object, previous = object }) =>
          listener((workload) => this.#concerns(object, workload) || this.#concerns(previous, workload)),
        onSynced: () => (hasFailed ? listener(() => true) : resolve()),
        onError(error) {
          if (hasReason(error, 'Forbidden') && !informer.synced) forbidden.abort()
          hasFailed ||= !informer.synced
          resolve()
        },
      })
      void runInformer(informer, AbortSignal.any([this.#stop.signal, forbidden.signal])).then(resolve)
    })
  }

  #concerns(changed: KubeObject, workload: KubeObject): boolean {
    if (isOfKind(Pod, changed)) return isPodOf(workload, changed)
    const { kind, name = '', uid = '' } = regardedIn(changed) ?? {}
    if (kind !== Pod.kind) return name.startsWith(workload.metadata.name.slice(0, 240))
    return this.#pods.lookUp(this.#byUid, uid).some((pod) => this.#concerns(pod, workload))
  }
}

const regardedIn = (event: KubeObject): Event['regarding'] =>
  isOfKind(Event, event) ? event.regarding : undefined
