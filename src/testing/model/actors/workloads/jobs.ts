import type { ApiError } from '../../../../failure/api-error.js'
import { controllerOf } from '../../../../kube/kind.js'
import { Job, Pod } from '../../../../kube/kinds.js'
import { jobOutcomeOf } from '../../../../workloads/jobs.js'
import { hasPodEnded } from '../../../../workloads/pods.js'
import { conditionOf, trueCondition } from '../../../../workloads/standings.js'
import { hasFinalizer, type ActorContext } from '../context.js'
import { Recorder } from '../events.js'
import { doubled } from '../work-queue.js'
import {
  backoffVerdict,
  deadlineVerdict,
  hasFailed,
  policyVerdict,
  ruleFor,
  type Verdict,
} from './job-failures.js'
import { claim, watchWorkloads } from './ownership.js'
import { createPods, isActive, isReady, leastUsefulFirst, nextOf, podFrom, unlessZero } from './pods.js'

type Status = NonNullable<Job['status']>

/** A pod has this finalizer until its Job has counted it. */
const tracking = 'batch.kubernetes.io/job-tracking'

const afterRefusal = { baseMs: 1000, maxMs: 60_000 }
const afterFailedPod = { baseMs: 10_000, maxMs: 600_000 }

/** A Job's failed pods since the last one that succeeded. */
interface Streak {
  failures: number
  lastAt: number
}

const isTracked = (pod: Pod): boolean => hasFinalizer(pod, tracking)

const isOurs = ({ spec }: Job): boolean =>
  (spec?.managedBy ?? 'kubernetes.io/job-controller') === 'kubernetes.io/job-controller'

/** Runs each Job's pods to its end, and deletes a Job whose time to live has passed. */
export function runJobs(context: ActorContext): void {
  const events = new Recorder(context, 'job-controller')
  const streaks = new Map<string, Streak>()

  function sync(job: Job): Promise<number | undefined> {
    if (jobOutcomeOf(job)) return expire(context, job)
    if (!isOurs(job)) return Promise.resolve(undefined)
    // The other fields about indexes are valid only with this mode.
    if (job.spec?.completionMode === 'Indexed') {
      context.notModelled('a Job whose completionMode is Indexed')
      return Promise.resolve(undefined)
    }
    const streak = streaks.get(job.metadata.uid) ?? { failures: 0, lastAt: 0 }
    streaks.set(job.metadata.uid, streak)
    return new JobSync(context, events, job, streak).run()
  }
  watchWorkloads(context, Job, [Pod], context.queueOf('job', Job, sync, afterRefusal))

  function isAbandoned(pod: Pod): boolean {
    if (!isTracked(pod)) return false
    const owner = controllerOf(pod)
    if (owner && owner.kind !== Job.kind) return false
    const job = owner && context.get(Job, { namespace: pod.metadata.namespace, name: owner.name })
    return !job || job.metadata.uid !== owner.uid || (isOurs(job) && jobOutcomeOf(job) !== undefined)
  }
  const abandoned = context.queueOf('job', Pod, async (pod) => {
    if (isAbandoned(pod)) await context.removeFinalizer(Pod, pod, tracking)
  })
  context.on(Pod, ({ after }) => after && isAbandoned(after) && abandoned.add(after.metadata))
  context.on(Job, ({ object, after }) => {
    if (after) return
    streaks.delete(object.metadata.uid)
    events.forget(object)
    for (const pod of context.list(Pod, object.metadata.namespace))
      if (isAbandoned(pod)) abandoned.add(pod.metadata)
  })
}

async function expire(context: ActorContext, job: Job): Promise<number | undefined> {
  const seconds = job.spec?.ttlSecondsAfterFinished
  const ended = (trueCondition(job, 'Complete') ?? trueCondition(job, 'Failed'))?.lastTransitionTime
  if (seconds === undefined || !ended || job.metadata.deletionTimestamp) return
  const due = Date.parse(ended) + seconds * 1000
  if (due > context.clock.now()) return due
  await context.client.delete(Job, job, { propagation: 'Foreground' })
}

/** One pass over one Job that has not ended. */
class JobSync {
  #status: Status
  #refusal: ApiError | undefined

  constructor(
    private readonly context: ActorContext,
    private readonly events: Recorder,
    private job: Job,
    private readonly streak: Streak,
  ) {
    this.#status = { uncountedTerminatedPods: {}, ...job.status }
  }

  async run(): Promise<number | undefined> {
    const { context, job } = this
    const pods = await claim(context, job, Pod, { finalizer: tracking })
    const ended = this.#newlyEnded(pods)
    this.#noteEnded(ended)
    this.#noteSuspension()

    const active = pods.filter(isActive)
    if (!this.#verdict) {
      const failure =
        policyVerdict(
          job,
          ended.filter((pod) => hasFailed(job, pod)),
        ) ??
        backoffVerdict(job, this.#total('failed'), pods) ??
        (context.clock.now() >= this.#deadline ? deadlineVerdict : undefined)
      if (failure) this.#setCondition('FailureTarget', 'True', failure)
      else if (this.#total('succeeded') >= (job.spec?.completions ?? 1) && active.length === 0)
        this.#setCondition('SuccessCriteriaMet', 'True', {
          reason: 'CompletionsReached',
          message: 'Reached expected number of succeeded pods',
        })
    }

    if (this.#verdict) for (const pod of active) await context.client.delete(Pod, pod)
    else if (!job.metadata.deletionTimestamp) await this.#scale(pods, this.#total('succeeded'))
    await this.#count(ended)
    if (this.#refusal) throw this.#refusal
    return this.#verdict ? undefined : nextOf([this.#deadline, this.#heldUntil], context.clock.now())
  }

  /** How the Job will end once its pods have stopped, if that is decided. */
  get #verdict() {
    const job = { status: this.#status }
    return trueCondition(job, 'FailureTarget') ?? trueCondition(job, 'SuccessCriteriaMet')
  }

  get #deadline(): number {
    const { suspend, activeDeadlineSeconds = Infinity } = this.job.spec ?? {}
    const { startTime } = this.#status
    return suspend || !startTime ? Infinity : Date.parse(startTime) + activeDeadlineSeconds * 1000
  }

  /** No pod replaces a failed one before this time. */
  get #heldUntil(): number {
    const { failures, lastAt } = this.streak
    return failures > 0 ? lastAt + doubled(afterFailedPod, failures) : 0
  }

  #total(outcome: 'succeeded' | 'failed'): number {
    return (this.#status[outcome] ?? 0) + (this.#status.uncountedTerminatedPods?.[outcome]?.length ?? 0)
  }

  #newlyEnded(pods: Pod[]): Pod[] {
    const { succeeded = [], failed = [] } = this.#status.uncountedTerminatedPods ?? {}
    return pods.filter(
      (pod) =>
        isTracked(pod) &&
        (hasPodEnded(pod) || hasFailed(this.job, pod)) &&
        ![...succeeded, ...failed].includes(pod.metadata.uid),
    )
  }

  #noteEnded(pods: Pod[]): void {
    let { succeeded, failed } = this.#status.uncountedTerminatedPods ?? {}
    for (const pod of pods) {
      const hasSucceeded = pod.status?.phase === 'Succeeded'
      if (hasSucceeded) succeeded = [...(succeeded ?? []), pod.metadata.uid]
      else if (ruleFor(this.job, pod)?.action !== 'Ignore') failed = [...(failed ?? []), pod.metadata.uid]
      this.streak.failures = hasSucceeded ? 0 : this.streak.failures + 1
      this.streak.lastAt = this.context.clock.now()
    }
    this.#status = { ...this.#status, uncountedTerminatedPods: { succeeded, failed } }
  }

  #noteSuspension(): void {
    if (this.#verdict) return
    if (this.job.spec?.suspend)
      return this.#setCondition('Suspended', 'True', { reason: 'JobSuspended', message: 'Job suspended' })
    const resumes = trueCondition(this.job, 'Suspended')
    if (resumes) this.#setCondition('Suspended', 'False', { reason: 'JobResumed', message: 'Job resumed' })
    if (resumes || !this.#status.startTime)
      this.#status = { ...this.#status, startTime: this.context.timestamp }
  }

  #setCondition(type: string, status: string, { reason, message }: Partial<Verdict>): void {
    const { conditions = [] } = this.#status
    const earlier = conditionOf({ status: this.#status }, type)
    if (earlier?.status === status) return
    const now = this.context.timestamp
    const condition = { type, status, reason, message, lastProbeTime: now, lastTransitionTime: now }
    this.#status = {
      ...this.#status,
      conditions: earlier
        ? conditions.map((each) => (each === earlier ? condition : each))
        : [...conditions, condition],
    }
  }

  async #scale(pods: Pod[], succeeded: number): Promise<void> {
    const { context, job } = this
    const { parallelism = 1, completions, suspend, podReplacementPolicy, template = {} } = job.spec ?? {}
    const active = pods.filter(isActive)
    // With no number of completions, the first success means that no more pods are needed.
    const needed =
      completions === undefined ? (succeeded > 0 ? active.length : Infinity) : completions - succeeded
    const wanted = suspend ? 0 : Math.max(0, Math.min(parallelism, needed))

    // A pod that the Job itself takes away has not failed, so it is not counted.
    for (const pod of active.sort(leastUsefulFirst).slice(0, Math.max(0, active.length - wanted))) {
      await this.#untrack(pod)
      await context.client.delete(Pod, pod)
    }

    const taken = podReplacementPolicy === 'Failed' ? pods.filter((pod) => !hasPodEnded(pod)) : active
    if (taken.length >= wanted || context.clock.now() < this.#heldUntil) return
    const pod = podFrom(job, template)
    pod.metadata.finalizers = [...(pod.metadata.finalizers ?? []), tracking]
    const missing = Array.from({ length: wanted - taken.length }, () => pod)
    this.#refusal = await createPods(context, this.events, job, missing)
  }

  /** A pod is listed in the status before it loses its finalizer, and counted after that, so it counts once. */
  async #count(ended: Pod[]): Promise<void> {
    const { context, job } = this
    const pods = await claim(context, job, Pod, { finalizer: tracking })
    const running = pods.filter((pod) => !hasPodEnded(pod))
    const isLast = this.#verdict !== undefined || job.metadata.deletionTimestamp !== undefined
    const { succeeded = [], failed = [] } = this.#status.uncountedTerminatedPods ?? {}
    const seen = new Set([...succeeded, ...failed, ...ended.map(({ metadata }) => metadata.uid)])
    const released = pods.filter((pod) => isTracked(pod) && (isLast || seen.has(pod.metadata.uid)))
    if (this.#verdict?.type === 'FailureTarget')
      this.#noteEnded(released.filter(({ metadata }) => !seen.has(metadata.uid)))
    this.#status = {
      ...this.#status,
      active: unlessZero(running.filter(isActive).length),
      ready: running.filter((pod) => isActive(pod) && isReady(pod)).length,
      terminating: running.filter((pod) => !isActive(pod)).length,
    }
    if (released.length > 0) await this.#save()
    for (const pod of released) await this.#untrack(pod)

    this.#status = {
      ...this.#status,
      succeeded: unlessZero(this.#total('succeeded')),
      failed: unlessZero(this.#total('failed')),
      uncountedTerminatedPods: {},
    }
    const verdict = running.length === 0 ? this.#verdict : undefined
    if (verdict?.type === 'FailureTarget') this.#setCondition('Failed', 'True', verdict)
    else if (verdict) {
      this.#setCondition('Complete', 'True', verdict)
      this.#status = { ...this.#status, completionTime: context.timestamp }
    }
    await this.#save()
    if (verdict?.type === 'FailureTarget')
      await this.events.warn(job, verdict.reason ?? '', verdict.message ?? '')
  }

  async #untrack({ metadata }: Pod): Promise<void> {
    const pod = this.context.get(Pod, metadata)
    if (pod && isTracked(pod)) await this.context.removeFinalizer(Pod, pod, tracking)
  }

  async #save(): Promise<void> {
    await this.context.setStatus(Job, this.job, this.#status)
    this.job = { ...this.job, status: this.#status }
  }
}
