import type { Deployment } from '../../../../kube/kinds.js'
import { secondTime } from '../../../../kube/time.js'
import { unlessZero } from './pods.js'
import { allOf, boundsOf, sizeOf, sum, type Sets } from './rollout.js'

type Status = NonNullable<Deployment['status']>
type Condition = NonNullable<Status['conditions']>[number]

/** The largest deadline means that there is none. */
const noDeadline = 2 ** 31 - 1

/** A Deployment's next status, built up during one sync. */
export class DeploymentStatus {
  #status: Status
  readonly #deadlineSeconds: number

  constructor(
    private readonly deployment: Deployment,
    private readonly now: number,
  ) {
    this.#status = deployment.status ?? {}
    this.#deadlineSeconds = deployment.spec?.progressDeadlineSeconds ?? noDeadline
  }

  get value(): Status {
    return this.#status
  }

  get isComplete(): boolean {
    const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = this.#status
    return [replicas, updatedReplicas, availableReplicas].every((count) => count === sizeOf(this.deployment))
  }

  /** When the rollout will have gone too long without progress. */
  get deadline(): number | undefined {
    const { reason = '', lastUpdateTime } = this.#progress ?? {}
    if (
      !lastUpdateTime ||
      /^(NewReplicaSetAvailable|ProgressDeadlineExceeded|DeploymentPaused)$/.test(reason)
    )
      return
    return Date.parse(lastUpdateTime) + (this.#deadlineSeconds + 1) * 1000
  }

  get #progress(): Condition | undefined {
    return this.#status.conditions?.find(({ type }) => type === 'Progressing')
  }

  notePause(): void {
    const reason = this.#progress?.reason
    if (reason === 'ProgressDeadlineExceeded') return
    if (this.deployment.spec?.paused) this.#setProgress('Unknown', 'DeploymentPaused', 'Deployment is paused')
    else if (reason === 'DeploymentPaused')
      this.#setProgress('Unknown', 'DeploymentResumed', 'Deployment is resumed')
  }

  noteFound(name: string): void {
    if (!this.#progress) this.#setProgress('True', 'FoundNewReplicaSet', `Found new replica set "${name}"`)
  }

  noteCreated(name: string): void {
    this.#setProgress('True', 'NewReplicaSetCreated', `Created new replica set "${name}"`)
  }

  noteRefused(message: string): void {
    this.#setProgress('False', 'ReplicaSetCreateError', message)
  }

  noteCollision(): void {
    this.#status = { ...this.#status, collisionCount: (this.#status.collisionCount ?? 0) + 1 }
  }

  count(sets: Sets): void {
    const all = allOf(sets)
    const available = sum(all, ({ status }) => status?.availableReplicas)
    this.#status = {
      ...this.#status,
      observedGeneration: this.deployment.metadata.generation,
      replicas: unlessZero(sum(all, ({ status }) => status?.replicas)),
      updatedReplicas: unlessZero(sets.current?.status?.replicas ?? 0),
      readyReplicas: unlessZero(sum(all, ({ status }) => status?.readyReplicas)),
      availableReplicas: unlessZero(available),
      unavailableReplicas: unlessZero(Math.max(0, sum(all, sizeOf) - available)),
    }
    if (available >= boundsOf(this.deployment).fewest)
      this.#set('Available', 'True', 'MinimumReplicasAvailable', 'Deployment has minimum availability.')
    else
      this.#set(
        'Available',
        'False',
        'MinimumReplicasUnavailable',
        'Deployment does not have minimum availability.',
      )
  }

  /** Compares the counts with those of the stored status, so it follows `count`. */
  judgeRollout({ current, old }: Sets): void {
    const { replicas, updatedReplicas } = this.#status
    const subject = current
      ? `ReplicaSet "${current.metadata.name}"`
      : `Deployment "${this.deployment.metadata.name}"`
    if (this.#deadlineSeconds === noDeadline) this.#remove('Progressing')
    else if (replicas === updatedReplicas && this.#progress?.reason === 'NewReplicaSetAvailable') {
      // What happens to the pods of a finished rollout does not start another.
    } else if (this.isComplete)
      this.#setProgress('True', 'NewReplicaSetAvailable', `${subject} has successfully progressed.`)
    else if (hasAdvanced(this.deployment.status ?? {}, this.#status))
      this.#set('Progressing', 'True', 'ReplicaSetUpdated', `${subject} is progressing.`, { renew: true })
    else if (this.now >= (this.deadline ?? Infinity))
      this.#setProgress('False', 'ProgressDeadlineExceeded', `${subject} has timed out progressing.`)

    const [failure] = [current, ...old].flatMap((set) => set?.status?.conditions ?? [])
    if (failure) this.#set('ReplicaFailure', failure.status, failure.reason, failure.message)
    else this.#remove('ReplicaFailure')
  }

  #setProgress(status: string, reason: string, message: string): void {
    if (this.#deadlineSeconds !== noDeadline) this.#set('Progressing', status, reason, message)
  }

  /** A condition that keeps its status and reason also keeps its message and times. */
  #set(type: string, status: string, reason?: string, message?: string, { renew = false } = {}): void {
    const earlier = this.#status.conditions?.find((each) => each.type === type)
    if (!renew && earlier?.status === status && earlier.reason === reason) return
    const lastUpdateTime = secondTime(this.now)
    const lastTransitionTime = earlier?.status === status ? earlier.lastTransitionTime : lastUpdateTime
    this.#remove(type)
    const condition = { type, status, reason, message, lastUpdateTime, lastTransitionTime }
    this.#status = { ...this.#status, conditions: [...(this.#status.conditions ?? []), condition] }
  }

  #remove(type: string): void {
    this.#status = {
      ...this.#status,
      conditions: this.#status.conditions?.filter((each) => each.type !== type),
    }
  }
}

const signsOfProgress: ((status: Status) => number)[] = [
  ({ updatedReplicas = 0 }) => updatedReplicas,
  ({ replicas = 0, updatedReplicas = 0 }) => updatedReplicas - replicas,
  ({ readyReplicas = 0 }) => readyReplicas,
  ({ availableReplicas = 0 }) => availableReplicas,
]

const hasAdvanced = (before: Status, after: Status): boolean =>
  signsOfProgress.some((sign) => sign(after) > sign(before))
