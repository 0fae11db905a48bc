import { ApiError } from '../../../../failure/api-error.js'
import { ControllerRevision, PersistentVolumeClaim, Pod, StatefulSet } from '../../../../kube/kinds.js'
import { indexIn, revisionOf } from '../../../../workloads/pod-owners.js'
import { hasPodEnded } from '../../../../workloads/pods.js'
import type { ActorContext } from '../context.js'
import { Recorder } from '../events.js'
import { claim, watchWorkloads } from './ownership.js'
import { availableFrom, isReady, nextOf, podFrom, unlessZero } from './pods.js'
import { pruneRevisions, recordRevisions, templateOf, type Revisions } from './revisions.js'
import { applyRetention, claimsFor, type VolumeClaim } from './volume-claims.js'

/** Keeps each StatefulSet's pods, claims and revisions. */
export function runStatefulSets(context: ActorContext): void {
  const events = new Recorder(context, 'statefulset-controller')
  const queue = context.queueOf('stateful-set', StatefulSet, async (set) => {
    // A set that is being deleted may have lost its revisions, and must not make them again.
    if (set.metadata.deletionTimestamp) return report(context, set)
    return new StatefulSetSync(context, events, set, await recordRevisions(context, set)).run()
  })
  watchWorkloads(context, StatefulSet, [Pod, ControllerRevision], queue)
  context.on(StatefulSet, ({ object, after }) => after ?? events.forget(object))
}

/** One pass over one StatefulSet. */
class StatefulSetSync {
  readonly #replicas: number
  readonly #isOrdered: boolean
  readonly #partition: number

  constructor(
    private readonly context: ActorContext,
    private readonly events: Recorder,
    private readonly set: StatefulSet,
    private readonly revisions: Revisions,
  ) {
    const { replicas = 1, podManagementPolicy, updateStrategy } = set.spec ?? {}
    this.#replicas = replicas
    this.#isOrdered = podManagementPolicy !== 'Parallel'
    this.#partition = updateStrategy?.rollingUpdate?.partition ?? 0
  }

  async run(): Promise<number | undefined> {
    const { context, set } = this
    const pods = await podsOf(context, set)
    const members = new Map(pods.map((pod) => [indexIn(set, pod), pod]))
    const surplus = pods
      .filter((pod) => this.#isSurplus(pod))
      .sort((a, b) => indexIn(set, b) - indexIn(set, a))
    try {
      for (const pod of pods) await applyRetention(context, set, pod, this.#isSurplus(pod))
      if ((await this.#fill(members)) && (await this.#shrink(surplus))) await this.#update(members)
    } finally {
      await report(context, set, this.revisions)
    }
    await pruneRevisions(context, set, this.revisions, pods.map(revisionOf))
    return nextOf(
      pods.map((pod) => availableFrom(pod, set.spec?.minReadySeconds)),
      context.clock.now(),
    )
  }

  #isSurplus(pod: Pod): boolean {
    const index = indexIn(this.set, pod)
    return index < 0 || index >= this.#replicas
  }

  #isServing(pod: Pod | undefined): boolean {
    if (!pod || pod.metadata.deletionTimestamp) return false
    return availableFrom(pod, this.set.spec?.minReadySeconds) <= this.context.clock.now()
  }

  /** Makes the missing pods, and deletes those that have ended. Resolves to whether the pass may go on. */
  async #fill(members: Map<number, Pod>): Promise<boolean> {
    let mayGoOn = true
    for (let index = 0; index < this.#replicas; index++) {
      const pod = members.get(index)
      if (!pod) await this.#createPod(index)
      else if (hasPodEnded(pod)) {
        await this.#delete(pod)
        mayGoOn = false
      }
      if (this.#isOrdered && !this.#isServing(pod)) return false
    }
    return mayGoOn
  }

  /** Deletes the surplus pods, which come highest first. Resolves to whether the pass may go on. */
  async #shrink(surplus: Pod[]): Promise<boolean> {
    const [highest] = surplus
    if (!this.#isOrdered || !highest) {
      for (const pod of surplus) await this.#delete(pod)
      return true
    }
    // A pod that is down waits its turn behind a lower one that is down too.
    if (this.#isServing(highest) || surplus.slice(1).every((pod) => this.#isServing(pod)))
      await this.#delete(highest)
    return false
  }

  /** Replaces one pod at a time, from the highest down to the partition. */
  async #update(members: Map<number, Pod>): Promise<void> {
    if (this.set.spec?.updateStrategy?.type === 'OnDelete') return
    for (let index = this.#replicas - 1; index >= this.#partition; index--) {
      const pod = members.get(index)
      if (pod && revisionOf(pod) !== this.revisions.update.metadata.name) return this.#delete(pod)
      if (!this.#isServing(pod)) return
    }
  }

  async #delete(pod: Pod): Promise<void> {
    if (!pod.metadata.deletionTimestamp) await this.context.client.delete(Pod, pod)
  }

  async #createPod(index: number): Promise<void> {
    const { context, set } = this
    const { ordinals, serviceName, updateStrategy } = set.spec ?? {}
    const ordinal = index + (ordinals?.start ?? 0)
    const name = `${set.metadata.name}-${ordinal}`
    // With no partition in the spec, the rollout is taken to have come as far as the status says.
    const isImplicit = updateStrategy?.type === 'RollingUpdate' && !updateStrategy.rollingUpdate
    const held = isImplicit ? (set.status?.currentReplicas ?? 0) : this.#partition
    const revision = index < held ? this.revisions.current : this.revisions.update
    const { metadata, spec = { containers: [] } } = podFrom(set, templateOf(revision))
    const claims = claimsFor(set, name)
    const labels = {
      ...metadata.labels,
      'apps.kubernetes.io/pod-index': String(ordinal),
      'controller-revision-hash': revision.metadata.name,
      'statefulset.kubernetes.io/pod-name': name,
    }
    const volumes = [
      ...claims.map(({ volume, name }) => ({ name: volume, persistentVolumeClaim: { claimName: name } })),
      ...(spec.volumes ?? []).filter(({ name }) => !claims.some(({ volume }) => volume === name)),
    ]
    try {
      for (const each of claims) await this.#createClaim(each, name)
      await context.client.create(Pod, {
        metadata: { ...metadata, name, labels },
        spec: { ...spec, hostname: name, subdomain: serviceName, volumes },
      })
    } catch (error) {
      if (error instanceof ApiError && error.reason !== 'AlreadyExists')
        await this.#warn(`Pod ${name}`, error)
      throw error
    }
  }

  async #createClaim({ name, manifest }: VolumeClaim, pod: string): Promise<void> {
    const existing = this.context.get(PersistentVolumeClaim, { namespace: this.set.metadata.namespace, name })
    if (existing?.metadata.deletionTimestamp) throw new ApiError({ message: `pvc ${name} is being deleted` })
    try {
      if (!existing) await this.context.client.create(PersistentVolumeClaim, manifest)
    } catch (error) {
      if (!(error instanceof ApiError)) throw error
      await this.#warn(`Claim ${name} for Pod ${pod}`, error)
      throw new ApiError({ code: error.code, message: `failed to create PVC ${name}: ${error.message}` })
    }
  }

  #warn(what: string, { message }: ApiError): Promise<void> {
    const text = `create ${what} in StatefulSet ${this.set.metadata.name} failed error: ${message}`
    return this.events.warn(this.set, 'FailedCreate', text)
  }
}

function podsOf(context: ActorContext, set: StatefulSet): Promise<Pod[]> {
  const fits = ({ metadata }: Pod) => /^(.*)-\d+$/.exec(metadata.name)?.[1] === set.metadata.name
  return claim(context, set, Pod, { fits })
}

/** Without `revisions`, the status keeps those that it names. */
async function report(context: ActorContext, set: StatefulSet, revisions?: Revisions): Promise<void> {
  const { replicas = 1, updateStrategy, minReadySeconds } = set.spec ?? {}
  const pods = await podsOf(context, set)
  const countOf = (revision?: string) =>
    pods.filter((pod) => !pod.metadata.deletionTimestamp && revisionOf(pod) === revision).length
  const ready = pods.filter(isReady)
  const updateRevision = revisions?.update.metadata.name ?? set.status?.updateRevision
  const isRolledOut =
    updateStrategy?.type === 'RollingUpdate' && Math.min(countOf(updateRevision), ready.length) >= replicas
  const currentRevision = isRolledOut
    ? updateRevision
    : (revisions?.current.metadata.name ?? set.status?.currentRevision)
  await context.setStatus(StatefulSet, set, {
    observedGeneration: set.metadata.generation,
    replicas: pods.length,
    readyReplicas: unlessZero(ready.length),
    availableReplicas: ready.filter((pod) => availableFrom(pod, minReadySeconds) <= context.clock.now())
      .length,
    currentReplicas: unlessZero(countOf(currentRevision)),
    updatedReplicas: unlessZero(countOf(updateRevision)),
    currentRevision,
    updateRevision,
    collisionCount: revisions?.collisionCount ?? set.status?.collisionCount,
  })
}
