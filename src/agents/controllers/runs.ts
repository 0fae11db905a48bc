import {
  defineController,
  type CleanupResult,
  type Context,
  type Controller,
  type Result,
} from '../../index.js'
import { ConfigMap, Job, Pod } from '../../kube/kinds.js'
import { advance, type Observation } from '../decide/advance.js'
import { attemptAt, currentAttempt, jobNamesOf, stepsOf, type Attempt } from '../decide/attempt.js'
import { isLive } from '../decide/job-state.js'
import { claimName, labelsFor } from '../decide/names.js'
import { plan } from '../decide/plan.js'
import { wait } from '../decide/refusal.js'
import { beforeQueue, limitsFor, onFailure, restate, timeToLive } from '../decide/standing.js'
import { implementationFor, type Definitions } from '../decide/task.js'
import { pauseBefore } from '../decide/workflow.js'
import { Agent, AgentProvider, ImplementationSpec } from '../resources/definitions.js'
import { api, qualified, type Implementation } from '../resources/fields.js'
import { AgentRun, hasStarted, isFinished, isTemplate } from '../resources/run.js'
import type { Settings } from '../settings.js'
import { claimKey } from './idempotency.js'
import { awaitSystemPrompt, findJob, follow, jobNameLabel, stopPods, submit } from './jobs.js'

type Ctx = Context<AgentRun>

/** Matches the children of every run. */
export const childSelector = qualified('agent-run')

export const runController = (settings: Settings): Controller =>
  defineController(AgentRun, {
    owns: [
      { kind: Job, selector: childSelector },
      { kind: ConfigMap, selector: childSelector },
    ],
    watches: [
      Agent,
      AgentProvider,
      ImplementationSpec,
      { kind: Pod, selector: childSelector, indexes: { job: (pod) => pod.metadata.labels?.[jobNameLabel] } },
    ],
    rules: [
      { apiGroups: [api.group], resources: [AgentRun.plural], verbs: ['delete'] },
      { apiGroups: [''], resources: ['pods'], verbs: ['delete'] },
      { apiGroups: [''], resources: ['secrets'], verbs: ['get'] },
    ],
    indexes: { claim: claimName },
    limits: limitsFor(settings),
    conflictRetry: settings.conflictRetry,
    reconcile: (run, ctx) => reconcile(run, ctx, settings),
    finalizer: { name: qualified('runtime-cleanup'), when: (run) => !isTemplate(run), cleanup },
    onFailure,
  })

async function reconcile(run: AgentRun, ctx: Ctx, settings: Settings): Promise<Result<AgentRun>> {
  if (isFinished(run)) {
    const left = timeToLive(run, run.status?.finishedAt, settings, ctx.now())
    if (left === 0) await ctx.delete(AgentRun, run)
    return { ...restate(run), requeueAfter: left }
  }
  const early = beforeQueue(run, ctx.now())
  if (early) return early

  const found = await findDefinitions(run, ctx)
  await addLabels(run, found, ctx)
  const attempt = currentAttempt(run)
  const seen = (await start(run, attempt, found, ctx, settings)) ?? (await follow(run, attempt.jobName, ctx))
  if (seen.is === 'active' && seen.job) await restoreFiles(run, attempt, found, ctx, settings)

  const now = ctx.now()
  const result = advance(run, attempt, seen, found, now)
  return {
    ...result,
    requeueAfter: result.requeueAfter ?? timeToLive(run, result.status?.finishedAt, settings, now),
  }
}

/** Sees to it that the attempt has its Job, or returns what is in the way. */
async function start(
  run: AgentRun,
  attempt: Attempt,
  found: Definitions,
  ctx: Ctx,
  settings: Settings,
): Promise<Observation | undefined> {
  if (jobNamesOf(run).has(attempt.jobName)) return undefined
  if (run.spec.cancel) return { is: 'withdrawn' }
  const pause = pauseBefore(run, attempt, ctx.now())
  if (pause > 0) return wait('Retrying', run.status?.message ?? '', pause)

  const duplicate = hasStarted(run) ? undefined : await claimKey(run, ctx)
  const planned = duplicate ?? plan(run, attempt, found, settings)
  if (planned.is !== 'ready') return planned
  return (await awaitSystemPrompt(run, found.agent, ctx)) ?? submit(run, attempt.jobName, planned, ctx)
}

/** A pod whose ConfigMap has been deleted would wait for it for ever. */
async function restoreFiles(
  run: AgentRun,
  attempt: Attempt,
  found: Definitions,
  ctx: Ctx,
  settings: Settings,
): Promise<void> {
  const hasInputs = Boolean(found.provider?.spec.inputFiles?.length)
  for (const name of hasInputs ? [attempt.specName, attempt.inputsName] : [attempt.specName]) {
    if (await ctx.get(ConfigMap, name)) continue
    const planned = plan(run, attempt, found, settings)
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

/** Lets runs be selected as their children are. A value that someone else has set stays. */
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

/** Holds the run, and so its slot and its key, until its agent has stopped or its grace period is over. */
async function cleanup(run: AgentRun, ctx: Ctx): Promise<CleanupResult> {
  for (const name of jobNamesOf(run)) {
    const job = await findJob(run, name, ctx)
    if (job) await ctx.delete(Job, job)
  }
  if (!hasStarted(run) || isFinished(run)) return {}
  const pods = await stopPods(run, currentAttempt(run).jobName, ctx)
  const deadlines = pods
    .filter(isLive)
    .map(({ metadata }) => Date.parse(metadata.deletionTimestamp ?? '') || 0)
  const left = Math.max(0, ...deadlines) - ctx.now()
  return left > 0
    ? { waiting: { reason: 'Stopping', message: 'Waiting for its pods to stop' }, requeueAfter: left }
    : {}
}
