// How long an attempt's ConfigMaps stay. They count against a quota, and a run is kept far longer than it needs them.
import { classifyError, type Context, type ManifestOf } from '../../index.js'
import { ConfigMap, Job } from '../../kube/kinds.js'
import { attemptsOf, currentAttempt, isUnderWay, type Attempt } from '../decide/attempt.js'
import { isOwnedBy } from '../decide/job-state.js'
import { claimName } from '../decide/names.js'
import { AgentRun, isFinished } from '../resources/run.js'

type Ctx = Context<AgentRun>

/** A run that was refused may have the files of an attempt that got no Job. */
const endedAttemptsOf = (run: AgentRun): Attempt[] =>
  [...attemptsOf(run), currentAttempt(run)].filter((attempt) => !isUnderWay(run, attempt))

const filesOf = ({ specName, inputsName }: Attempt): string[] => [specName, inputsName]

/** Files go with their Job, so that one can see what it was given. A finished run holds its key without a claim. */
export async function removeUnusedFiles(run: AgentRun, ctx: Ctx): Promise<void> {
  const claim = claimName(run)
  const names = claim && isFinished(run) ? [claim] : []
  for (const attempt of endedAttemptsOf(run))
    if (!(await ctx.get(Job, attempt.jobName))) names.push(...filesOf(attempt))
  for (const name of names) {
    const configMap = await ctx.get(ConfigMap, name)
    if (configMap && isOwnedBy(configMap, run)) await ctx.delete(ConfigMap, configMap)
  }
}

/** If the quota is full, the files of the namespace's ended attempts go at once, which wakes the run again. */
export async function applyFiles(manifest: ManifestOf<typeof ConfigMap>, ctx: Ctx): Promise<void> {
  try {
    await ctx.apply(ConfigMap, manifest)
  } catch (error) {
    if (classifyError(error) !== 'Capacity') throw error
    for (const configMap of await ctx.list(ConfigMap)) {
      const owner = configMap.metadata.ownerReferences?.find(({ kind }) => kind === AgentRun.kind)
      const run = owner && (await ctx.get(AgentRun, owner.name))
      const names = run && isOwnedBy(configMap, run) ? endedAttemptsOf(run).flatMap(filesOf) : []
      if (names.includes(configMap.metadata.name)) await ctx.client.delete(ConfigMap, configMap)
    }
    throw error
  }
}
