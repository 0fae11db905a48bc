import { ApiError, classifyError, type Context } from '../../index.js'
import { ConfigMap, Job, PersistentVolumeClaim, Secret } from '../../kube/kinds.js'
import { messageOf } from '../../observe/index.js'
import type { Manifests } from '../decide/manifests.js'
import { invalid, refusal, wait, type Refusal, type Wait } from '../decide/refusal.js'
import { resume, type Resumed } from '../decide/resume.js'
import type { GivenSecrets } from '../logs/given-secrets.js'
import type { Agent } from '../resources/definitions.js'
import { AgentRun } from '../resources/run.js'
import { applyFiles } from './files.js'

type Ctx = Context<AgentRun>

/** Creates an attempt's files and Job. */
export async function submit(
  name: string,
  { claim, configMaps, job }: Manifests,
  secrets: GivenSecrets,
  ctx: Ctx,
): Promise<Refusal | undefined> {
  try {
    if (claim) await ctx.apply(PersistentVolumeClaim, claim, { initial: true })
    for (const configMap of configMaps) await applyFiles(configMap, ctx)
    await ctx.createOnce(Job, await withSecretVersions(job, secrets, ctx))
    ctx.event('Submitted', `Created Job ${name}`)
    return undefined
  } catch (error) {
    // Once the Job exists the agent is running, so an error in the controller must not fail the run.
    if (classifyError(error) !== 'Terminal' || (await ctx.child(Job, name, { live: true }))) throw error
    const malformed = error instanceof ApiError && (error.code === 400 || error.code === 422)
    const message = `Job ${name} could not be created: ${messageOf(error)}`
    return malformed ? invalid('InvalidField', message) : refusal('Failed', 'SubmitFailed', message)
  }
}

/** The versions tell a later process whether the Secrets still hold what the pod was given. */
export async function withSecretVersions(
  job: Manifests['job'],
  secrets: GivenSecrets,
  ctx: Ctx,
): Promise<Manifests['job']> {
  if (!job.spec) return job
  const { metadata, spec } = job.spec.template
  const annotations = { ...metadata?.annotations, ...(await secrets.record(ctx.client, spec)) }
  return { ...job, spec: { ...job.spec, template: { metadata: { ...metadata, annotations }, spec } } }
}

/** Takes over from the run in `spec.resumeFrom`, and joins it as an owner of its workspace. */
export async function takeOver(run: AgentRun, ctx: Ctx): Promise<Resumed | Refusal | Wait> {
  const resumed = resume(run, await ctx.get(AgentRun, run.spec.resumeFrom?.name ?? ''), ctx.now())
  const claimName = resumed.is === 'resumed' && resumed.fields.workspace?.claimName
  if (!claimName) return resumed
  const {
    apiVersion,
    kind,
    metadata: { name, uid },
  } = run
  const claim = await ctx.patch(PersistentVolumeClaim, claimName, ({ metadata: { ownerReferences = [] } }) =>
    ownerReferences.some((owner) => owner.uid === uid)
      ? undefined
      : { metadata: { ownerReferences: [...ownerReferences, { apiVersion, kind, name, uid }] } },
  )
  if (claim && !claim.metadata.deletionTimestamp) return resumed
  return invalid(
    'InvalidField',
    `The workspace of spec.resumeFrom, claim ${claimName}, is gone. Start a run without it.`,
  )
}

/** Secrets are not watched, so a missing system prompt is polled for, less often as the run gets older. */
export async function awaitSystemPrompt(
  run: AgentRun,
  agent: Agent | undefined,
  ctx: Ctx,
): Promise<Wait | undefined> {
  const ref = agent?.spec.defaults?.systemPromptRef
  if (!ref) return undefined
  const { kind, name, key } = ref
  const source: { data?: object; binaryData?: object } | undefined = await (kind === 'Secret'
    ? ctx.get(Secret, name)
    : ctx.get(ConfigMap, name))
  if (Object.hasOwn({ ...source?.data, ...source?.binaryData }, key)) return undefined
  const age = ctx.now() - Date.parse(run.metadata.creationTimestamp)
  const recheckMs = Math.min(Math.max(age / 4, 1000), 60_000)
  return wait(
    'MissingSystemPromptRef',
    `Waiting for the system prompt in key ${key} of ${kind} ${name}`,
    recheckMs,
  )
}
