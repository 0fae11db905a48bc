import { ApiError } from '../../../../failure/api-error.js'
import { equal } from '../../../../kube/json.js'
import { controllerOf, oldestFirst } from '../../../../kube/kind.js'
import { Deployment, Pod, ReplicaSet } from '../../../../kube/kinds.js'
import { hasPodEnded } from '../../../../workloads/pods.js'
import type { ActorContext } from '../context.js'
import { DeploymentStatus } from './deployment-status.js'
import { claim, controlledBy, watchWorkloads } from './ownership.js'
import { hashOf, type Template } from './pods.js'
import {
  boundsOf,
  desiredAnnotation,
  grownSize,
  isRolling,
  maxAnnotation,
  rollingStep,
  scalingStep,
  sizeOf,
  wasScaled,
  type Sets,
  type Sizes,
} from './rollout.js'

const hashLabel = 'pod-template-hash'
const revisionAnnotation = 'deployment.kubernetes.io/revision'
const historyAnnotation = 'deployment.kubernetes.io/revision-history'

/** The annotations of a Deployment that its ReplicaSet does not inherit. */
const notInherited = [
  revisionAnnotation,
  historyAnnotation,
  desiredAnnotation,
  maxAnnotation,
  'kubectl.kubernetes.io/last-applied-configuration',
]

const revisionOf = (set?: ReplicaSet): number => Number(set?.metadata.annotations?.[revisionAnnotation] ?? 0)

function withHash(template: Template, hash: string | undefined): Template {
  const labels = { ...template.metadata?.labels }
  if (hash) labels[hashLabel] = hash
  else delete labels[hashLabel]
  return { ...template, metadata: { ...template.metadata, labels } }
}

/** Rolls each Deployment out through its ReplicaSets. */
export function runDeployments(context: ActorContext): void {
  const queue = context.queueOf('deployment', Deployment, (each) => new DeploymentSync(context, each).run())
  watchWorkloads(context, Deployment, [ReplicaSet], queue)
  // A Deployment that recreates its pods waits for the old ones to stop, which no ReplicaSet's status shows.
  context.on(Pod, ({ object, after }) => {
    if (after && !hasPodEnded(after)) return
    for (const deployment of context.list(Deployment, object.metadata.namespace))
      if (!isRolling(deployment)) queue.add(deployment.metadata)
  })
}

/** One pass over one Deployment. */
class DeploymentSync {
  readonly #status: DeploymentStatus
  readonly #template: Template

  constructor(
    private readonly context: ActorContext,
    private readonly deployment: Deployment,
  ) {
    this.#status = new DeploymentStatus(deployment, context.clock.now())
    this.#template = withHash(deployment.spec?.template ?? {}, undefined)
  }

  async run(): Promise<number | undefined> {
    const { context, deployment } = this
    const all = (await claim(context, deployment, ReplicaSet)).sort(
      (a, b) => oldestFirst(a, b) || revisionOf(a) - revisionOf(b),
    )
    const current = all.find(({ spec }) => equal(withHash(spec?.template ?? {}, undefined), this.#template))
    const sets = { current, old: all.filter((set) => set !== current) }
    try {
      if (deployment.metadata.deletionTimestamp) this.#status.count(sets)
      else await this.#advance(sets)
    } finally {
      await context.setStatus(Deployment, deployment, this.#status.value)
    }
    return deployment.metadata.deletionTimestamp ? undefined : this.#status.deadline
  }

  async #advance(sets: Sets): Promise<void> {
    const { deployment } = this
    this.#status.notePause()
    if (sets.current) sets.current = await this.#promote(sets.current, sets.old)
    if (deployment.spec?.paused || wasScaled(deployment, sets)) {
      await this.#resize(scalingStep(deployment, sets))
      this.#status.count(sets)
      if (deployment.spec?.paused) await this.#prune(sets.old)
      return
    }
    if (!isRolling(deployment) && this.#hasPods(sets.old))
      await this.#resize(new Map(sets.old.map((set) => [set, 0])))
    else {
      sets.current ??= await this.#create(sets.old)
      if (!sets.current) return
      await this.#resize(rollingStep(deployment, sets.current, sets.old))
    }
    this.#status.count(sets)
    this.#status.judgeRollout(sets)
    if (this.#status.isComplete) await this.#prune(sets.old)
  }

  #hasPods(sets: ReplicaSet[]): boolean {
    if (sets.some((set) => sizeOf(set) > 0 || set.status?.replicas)) return true
    return this.context
      .list(Pod, this.deployment.metadata.namespace)
      .some(
        (pod) => !hasPodEnded(pod) && sets.some(({ metadata }) => metadata.uid === controllerOf(pod)?.uid),
      )
  }

  /** The annotations that make a ReplicaSet the newest revision. */
  #annotationsFor(set: ReplicaSet | undefined, old: ReplicaSet[]): Record<string, string> {
    const inherited = Object.entries(this.deployment.metadata.annotations ?? {})
    const annotations = {
      ...set?.metadata.annotations,
      ...Object.fromEntries(inherited.filter(([key]) => !notInherited.includes(key))),
    }
    const revision = Math.max(0, ...old.map(revisionOf)) + 1
    if (revisionOf(set) >= revision) return annotations
    if (revisionOf(set) > 0)
      annotations[historyAnnotation] = [annotations[historyAnnotation], revisionOf(set)]
        .filter(Boolean)
        .join()
    return { ...annotations, [revisionAnnotation]: String(revision) }
  }

  get #sizeAnnotations(): Record<string, string> {
    return {
      [desiredAnnotation]: String(sizeOf(this.deployment)),
      [maxAnnotation]: String(boundsOf(this.deployment).most),
    }
  }

  async #promote(set: ReplicaSet, old: ReplicaSet[]): Promise<ReplicaSet> {
    const annotations = this.#annotationsFor(set, old)
    const { minReadySeconds } = this.deployment.spec ?? {}
    if (!equal(annotations, set.metadata.annotations) || minReadySeconds !== set.spec?.minReadySeconds)
      set = await this.context.client.patch(ReplicaSet, set, {
        metadata: { uid: set.metadata.uid, annotations },
        spec: { minReadySeconds: minReadySeconds ?? null },
      })
    this.#status.noteFound(set.metadata.name)
    await this.#recordRevision(set)
    return set
  }

  /** Resolves to nothing if the name is taken. The next pass then has another hash. */
  async #create(old: ReplicaSet[]): Promise<ReplicaSet | undefined> {
    const { context, deployment } = this
    const { metadata, spec, status } = deployment
    const { namespace } = metadata
    const hash = hashOf(this.#template, status?.collisionCount)
    const name = `${metadata.name.slice(0, 252 - hash.length)}-${hash}`
    if (context.get(ReplicaSet, { namespace, name })) return void this.#status.noteCollision()

    const template = withHash(this.#template, hash)
    const annotations = { ...this.#annotationsFor(undefined, old), ...this.#sizeAnnotations }
    const ownerReferences = [controlledBy(deployment)]
    const set = await context.client
      .create(ReplicaSet, {
        metadata: { namespace, name, labels: template.metadata?.labels, annotations, ownerReferences },
        spec: {
          replicas: grownSize(deployment, { current: undefined, old }),
          minReadySeconds: spec?.minReadySeconds,
          selector: { ...spec?.selector, matchLabels: { ...spec?.selector.matchLabels, [hashLabel]: hash } },
          template,
        },
      })
      .catch((error: unknown) => {
        if (error instanceof ApiError)
          this.#status.noteRefused(`Failed to create new replica set "${name}": ${error.message}`)
        throw error
      })
    this.#status.noteCreated(name)
    await this.#recordRevision(set)
    return set
  }

  /** A write to the status may change annotations, and does not raise the generation as another would. */
  async #recordRevision(set: ReplicaSet): Promise<void> {
    const { uid, annotations } = this.deployment.metadata
    const revision = String(revisionOf(set))
    if (annotations?.[revisionAnnotation] === revision) return
    const metadata = { uid, annotations: { [revisionAnnotation]: revision } }
    await this.context.client.patch(Deployment, this.deployment, { metadata }, { subresource: 'status' })
  }

  async #resize(sizes: Sizes): Promise<void> {
    for (const [set, replicas] of sizes) {
      const isStale = wasScaled(this.deployment, { current: set, old: [] })
      if (replicas === sizeOf(set) && !isStale) continue
      const metadata = { uid: set.metadata.uid, annotations: this.#sizeAnnotations }
      await this.context.client.patch(ReplicaSet, set, { metadata, spec: { replicas } })
    }
  }

  async #prune(old: ReplicaSet[]): Promise<void> {
    const kept = old
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .sort((a, b) => revisionOf(b) - revisionOf(a))
    for (const set of kept.slice(this.deployment.spec?.revisionHistoryLimit ?? Infinity)) {
      const { replicas, observedGeneration } = set.status ?? {}
      if (sizeOf(set) === 0 && !replicas && observedGeneration === set.metadata.generation)
        await this.context.client.delete(ReplicaSet, set)
    }
  }
}
