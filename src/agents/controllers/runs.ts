import {
  defineController,
  type CleanupResult,
  type Context,
  type Controller,
  type Result,
} from '../../index.js'
import { ConfigMap, Event, Job, PersistentVolumeClaim, Pod } from '../../kube/kinds.js'
import { accessStatus } from '../decide/access.js'
import { advance, type Observation } from '../decide/advance.js'
import { attemptAt, currentAttempt, jobNamesOf, stepsOf, type Attempt } from '../decide/attempt.js'
import { childSelector, claimName, jobNameLabel, labelsFor } from '../decide/names.js'
import { isLive } from '../decide/pod-result.js'
import { mustResume } from '../decide/resume.js'
import { plan } from '../decide/plan.js'
import { pushJobName } from '../decide/push.js'
import { wait } from '../decide/refusal.js'
import { asTemplate, limitsFor, onFailure, finishedResult, timeToLive } from '../decide/lifecycle.js'
import { implementationFor, type Definitions } from '../decide/task.js'
import { pauseBefore } from '../decide/workflow.js'
import { RunMetrics } from '../metrics.js'
import { Agent, AgentProvider, ImplementationSpec } from '../resources/definitions.js'
import { qualified, type Implementation } from '../resources/fields.js'
import { AgentRun, hasStarted, isFinished, isTemplate } from '../resources/run.js'
import type { Settings } from '../settings.js'
import { CreationOrder } from './creation-order.js'
import { removeUnusedFiles } from './files.js'
import { claimKey } from './idempotency.js'
import { observeJob, stopPods } from './observe.js'
import { releasePod } from './pod-release.js'
import { advancePush, releaseClaim } from './push.js'
import { SecretMemory } from './secret-memory.js'
import { awaitSystemPrompt, submit, takeOver } from './submit.js'

type Ctx = Context<AgentRun>

interface Deps {
  settings: Settings
  order: CreationOrder
  secrets: SecretMemory
}

export function runController(settings: Settings): Controller {
  const order = new CreationOrder()
  const secrets = new SecretMemory()
  const metrics = new RunMetrics()
  return defineController(AgentRun, {
    // One replica must see the order in which runs were created, for their idempotency keys.
    sharded: false,
    owns: [
      { kind: Job, selector: childSelector },
      { kind: ConfigMap, selector: childSelector },
      // Optional, so that only runs with a workspace need the permission.
      { kind: PersistentVolumeClaim, selector: childSelector, optional: true },
    ],
    watches: [
      Agent,
      AgentProvider,
      ImplementationSpec,
      {
        kind: Pod,
        selector: childSelector,
        verbs: ['delete', 'patch', 'logs'],
        indexes: { job: (pod) => pod.metadata.labels?.[jobNameLabel] },
      },
    ],
    reads: [Event],
    verbs: ['delete'],
    rules: [
      { apiGroups: [''], resources: ['secrets'], verbs: ['get'] },
      {
        apiGroups: ['apps'],
        resources: ['controllerrevisions'],
        verbs: ['get', 'list', 'create', 'patch', 'delete'],
      },
    ],
    indexes: {
      claim(run) {
        order.see(run)
        return claimName(run)
      },
    },
    limits: limitsFor(settings),
    conflictRetry: settings.conflictRetry,
    reconcile: (run, ctx) => reconcile(run, ctx, { settings, order, secrets }),
    finalizer: {
      name: qualified('runtime-cleanup'),
      when: (run) => !isTemplate(run),
      cleanup(run, ctx) {
        secrets.forget(run)
        return cleanup(run, ctx)
      },
    },
    changeTimeField: 'updatedAt',
    onFailure(run, failure) {
      const fields = onFailure(run, failure)
      return fields && { ...fields, firstSeenVersion: order.versionOf(run) }
    },
    onStatusChange(run, previous) {
      if (isFinished(run)) secrets.forget(run)
      metrics.count(run, previous)
    },
    metrics: [metrics.finished, metrics.queueTime, metrics.runTime],
  })
}

async function reconcile(run: AgentRun, ctx: Ctx, deps: Deps): Promise<Result<AgentRun>> {
  const { settings, order, secrets } = deps
  await removeUnusedFiles(run, ctx)
  if (isFinished(run)) {
    const left = timeToLive(run, run.status?.finishedAt, settings, ctx.now())
    await releaseClaim(run, ctx)
    if (left === 0) await ctx.delete(AgentRun, run)
    return { ...finishedResult(run), requeueAfter: left }
  }
  const early = asTemplate(run)
  if (early) return early
  const access = accessStatus(run)
  if (access.emptyListAllowsAll !== run.status?.emptyListAllowsAll) await ctx.saveStatus(access)

  const definitions = await findDefinitions(run, ctx)
  await addLabels(run, definitions, ctx)
  const attempt = currentAttempt(run)
  const observed =
    (await start(run, attempt, definitions, ctx, deps)) ??
    (await observeJob(run, attempt, secrets.of(run, attempt.jobName), ctx, settings))
  if (observed.is === 'active' && observed.job && observed.reason !== 'Stopping')
    await restoreFiles(run, attempt, definitions, ctx, settings)

  const now = ctx.now()
  const result = advance(run, attempt, observed, definitions, now)
  return {
    ...result,
    status: {
      ...result.status,
      firstSeenVersion: observed.is === 'waiting' ? order.versionOf(run) : undefined,
    },
    // Its files may go only once it is stored as finished, and its own write does not wake it.
    requeueAfter: result.status?.finishedAt ? 0 : result.requeueAfter,
  }
}

/** Creates the attempt's Job if it has none yet, or returns what prevents that. After the last attempt, it pushes. */
async function start(
  run: AgentRun,
  attempt: Attempt,
  definitions: Definitions,
  ctx: Ctx,
  { settings, order, secrets }: Deps,
): Promise<Observation | undefined> {
  const { push } = run.status ?? {}
  if (push) {
    const duplicate = hasStarted(run) || run.spec.cancel ? undefined : await claimKey(run, order, ctx)
    return duplicate ?? advancePush(run, push, definitions, secrets.of(run, pushJobName(run)), ctx, settings)
  }
  if (jobNamesOf(run).has(attempt.jobName)) return undefined
  if (run.spec.cancel) return { is: 'cancelledBeforeJob' }
  const pause = pauseBefore(run, attempt, ctx.now())
  if (pause > 0) return wait('Retrying', run.status?.message ?? '', pause)

  if (mustResume(run)) return takeOver(run, ctx)

  const planned = plan(run, attempt, definitions, settings)
  if (planned.is !== 'ready') return planned
  return (
    (await awaitSystemPrompt(run, definitions.agent, ctx)) ??
    (hasStarted(run) ? undefined : await claimKey(run, order, ctx)) ??
    submit(attempt.jobName, planned, secrets.of(run, attempt.jobName), ctx)
  )
}

/** Recreates deleted ConfigMaps, because a pod that mounts one would wait forever. */
async function restoreFiles(
  run: AgentRun,
  attempt: Attempt,
  definitions: Definitions,
  ctx: Ctx,
  settings: Settings,
): Promise<void> {
  const hasInputs = Boolean(definitions.provider?.spec.inputFiles?.length)
  for (const name of hasInputs ? [attempt.specName, attempt.inputsName] : [attempt.specName]) {
    if (await ctx.get(ConfigMap, name)) continue
    const planned = plan(run, attempt, definitions, settings)
    const lost = planned.is === 'ready' && planned.configMaps.find(({ metadata }) => metadata.name === name)
    if (lost) await ctx.apply(ConfigMap, lost)
  }
}

async function findDefinitions(run: AgentRun, ctx: Ctx): Promise<Definitions> {
  const agent = await ctx.get(Agent, run.spec.agentRef.name)
  const provider = agent && (await ctx.get(AgentProvider, agent.spec.providerRef.name))
  const implementations = new Map<string, Implementation | undefined>()
  for (let index = 0; index < Math.max(1, stepsOf(run).length); index++) {
    const name = implementationFor(run, attemptAt(run, index, 1))
    if (typeof name === 'string' && !implementations.has(name))
      implementations.set(name, (await ctx.get(ImplementationSpec, name))?.spec)
  }
  return { agent, provider, implementations }
}

/** Labels a run like its children, so that one selector finds both. An existing label value is kept. */
async function addLabels(run: AgentRun, { agent }: Definitions, ctx: Ctx): Promise<void> {
  const { agentRef, implementation, implementationSpecRef } = run.spec
  const labels = labelsFor({
    agent: agentRef.name,
    provider: agent?.spec.providerRef.name,
    implementation: implementation?.inline ? undefined : implementationSpecRef?.name,
  })
  await ctx.patch(AgentRun, run, ({ metadata }) => ({
    metadata: { labels: { ...labels, ...metadata.labels } },
  }))
}

/**
 * Delays a run's deletion until its pods have stopped or their grace period is over. Until then the run keeps
 * its concurrency slot and its idempotency key.
 */
async function cleanup(run: AgentRun, ctx: Ctx): Promise<CleanupResult> {
  for (const name of jobNamesOf(run)) await ctx.deleteChild(Job, name)
  if (run.status?.push) await ctx.deleteChild(Job, pushJobName(run))
  if (!hasStarted(run) || isFinished(run)) return {}
  const pods = await stopPods(run, run.status?.push ? pushJobName(run) : currentAttempt(run).jobName, ctx)
  for (const pod of pods) await releasePod(pod, ctx)
  const deadlines = pods
    .filter(isLive)
    .map(({ metadata }) => Date.parse(metadata.deletionTimestamp ?? '') || 0)
  const left = Math.max(0, ...deadlines) - ctx.now()
  return left > 0
    ? { waiting: { reason: 'Stopping', message: 'Waiting for its pods to stop' }, requeueAfter: left }
    : {}
}
