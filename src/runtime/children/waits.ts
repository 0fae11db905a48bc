import { hasReason } from '../../failure/api-error.js'
import { equal } from '../../kube/json.js'
import { isOfKind, type KubeObject } from '../../kube/kind.js'
import { Pod } from '../../kube/kinds.js'
import { compileSelector, type CompiledSelector } from '../../kube/selector.js'
import type { Standing } from '../../resource/conditions.js'
import { troubleOf } from '../../workloads/pods.js'
import { podSelectorOf } from '../../workloads/pod-owners.js'
import { Informer } from '../cache/informer.js'
import { mayWatchPods } from '../rbac/permissions.js'
import type { Slot } from '../state/key-states.js'
import type { ChildDeps, ChildScope } from './scope.js'

/** An owner that waits for a child. */
interface Wait {
  /** The namespace whose pods it looks at, if any. */
  namespace: string | undefined
  /** The tick of the last reconcile that waited. */
  renewedBy: number
}

interface PodWatch {
  informer: Informer
  /** Resolves when the informer has its first list, or has failed to get it. */
  tried: Promise<void>
  stop: AbortController
  waits: Map<string, { selector: CompiledSelector; trouble?: Standing }>
}

/** Each costs a connection. Beyond this many, an owner quotes only its child. */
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
  readonly #mayWatchPods: boolean
  readonly #watches = new Map<string, PodWatch>()

  constructor(deps: ChildDeps) {
    this.#deps = deps
    this.#mayWatchPods = mayWatchPods(deps.config)
  }

  /** A wait lasts until a reconcile concludes without it. */
  readonly #slot: Slot<Wait> = {
    followsChildren: true,
    concluded: ({ renewedBy }, key, startedAt) => {
      if (renewedBy !== startedAt) this.#deps.states.delete(key, this.#slot)
    },
    dispose: ({ namespace = '' }, key) => {
      const watch = this.#watches.get(namespace)
      if (!watch?.waits.delete(key) || watch.waits.size > 0) return
      watch.stop.abort()
      this.#watches.delete(namespace)
    },
  }

  /** Notes that the reconciled object waits for this child, and resolves to what is wrong with the child's pods. */
  async begin(scope: ChildScope, child: KubeObject | undefined): Promise<Standing | undefined> {
    const watch = await this.#join(scope, child)
    const wait = watch?.waits.get(scope.reconciled.key)
    return watch && wait && (wait.trouble = troubleIn(watch.informer, wait.selector))
  }

  /** As `begin`, and resolves to the pods themselves. */
  async podsOf(scope: ChildScope, child: KubeObject): Promise<Pod[]> {
    const watch = await this.#join(scope, child)
    const wait = watch?.waits.get(scope.reconciled.key)
    return watch && wait ? podsIn(watch.informer, wait.selector) : []
  }

  async #join(
    { reconciled: { key }, startedAt }: ChildScope,
    child: KubeObject | undefined,
  ): Promise<PodWatch | undefined> {
    const { states } = this.#deps
    const selector = child && this.#mayWatchPods ? podSelectorOf(child) : undefined
    const namespace = selector && child?.metadata.namespace
    if (states.get(key, this.#slot)?.namespace !== namespace) states.delete(key, this.#slot)
    states.set(key, this.#slot, { namespace, renewedBy: startedAt })
    if (!namespace) return undefined
    const watch = this.#watches.get(namespace) ?? this.#start(namespace)
    watch?.waits.set(key, { selector: compileSelector(selector) })
    await watch?.tried
    return watch
  }

  #start(namespace: string): PodWatch | undefined {
    if (this.#watches.size >= mostNamespaces) return undefined
    const { queue, runInformer } = this.#deps
    const informer = new Informer({
      kind: Pod,
      selector: compileSelector(),
      namespaces: [namespace],
      metadataOnly: false,
    })
    const stop = new AbortController()
    const waits: PodWatch['waits'] = new Map()
    const wake = (pod?: KubeObject): void => {
      for (const [key, { selector, trouble }] of waits) {
        const isConcerned = !pod || selector.matches(pod.metadata.labels)
        if (isConcerned && !equal(trouble, troubleIn(informer, selector))) queue.wake(key, 'event')
      }
    }
    const tried = new Promise<void>((resolve) => {
      let hasFailed = false
      informer.listen({
        onChange: ({ object }) => wake(object),
        onSynced: () => (hasFailed ? wake() : resolve()),
        onError(error) {
          if (hasReason(error, 'Forbidden') && !informer.synced) stop.abort()
          hasFailed ||= !informer.synced
          resolve()
        },
      })
      void runInformer(informer, stop.signal).then(resolve)
    })
    const watch = { informer, tried, stop, waits }
    this.#watches.set(namespace, watch)
    return watch
  }
}

const podsIn = (informer: Informer, selector: CompiledSelector): Pod[] =>
  informer
    .all()
    .filter((object) => isOfKind(Pod, object))
    .filter(({ metadata }) => selector.matches(metadata.labels) && !metadata.deletionTimestamp)

/** The newest pod comes first, since it has the present template. */
function troubleIn(informer: Informer, selector: CompiledSelector): Standing | undefined {
  const ageOf = ({ metadata }: Pod): string => `${metadata.creationTimestamp} ${metadata.name}`
  // A workload replaces a pod that was evicted, so only a Job's failed pods explain anything.
  const explains = ({ spec, status }: Pod): boolean =>
    status?.phase !== 'Failed' || spec?.restartPolicy !== 'Always'
  return podsIn(informer, selector)
    .filter(explains)
    .sort((a, b) => ageOf(b).localeCompare(ageOf(a)))
    .map(troubleOf)
    .find(Boolean)
}
