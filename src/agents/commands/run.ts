import { AgentRun } from '../index.js'
import type { RunSpec } from '../resources/run-spec.js'
import { UsageError } from '../../base/usage-error.js'
import { isBranchName } from '../../git/index.js'
import { ApiError, createClient, type AccessOptions, type Client } from '../../index.js'
import { printable } from '../../observe/log-format.js'
import { getRun } from './get-run.js'
import { printLogs } from './logs.js'
import { readRunFile, type Manifest } from './run-file.js'

export interface RunFlags extends AccessOptions {
  namespace?: string
  file?: string
  resume?: string
  name?: string
  parameter?: string[]
  secret?: string[]
  serviceAccount?: string
  /** In milliseconds. */
  gracePeriod?: number
  repo?: string
  ref?: string
  gitCredentials?: string
  push?: string
}

export async function startRun(
  agent: string | undefined,
  prompt: string | undefined,
  flags: RunFlags,
): Promise<void> {
  const { kubeconfig, context, namespace, file, resume } = flags
  if ([agent, file, resume].filter((source) => source !== undefined).length !== 1 || (agent && !prompt))
    throw new UsageError('Give an Agent and a prompt, or --file, or --resume.')
  const client = createClient({ kubeconfig, context, namespace })
  try {
    const base = file
      ? readRunFile(file)
      : resume
        ? resuming(await getRun(client, resume), flags)
        : fromPrompt(agent ?? '', prompt ?? '')
    const created = await create(client, withFlags(base, flags))
    console.error(`Created AgentRun ${created.metadata.name}. It goes on if you press Ctrl-C.`)
    const run = await printLogs(client, created, true)
    for (const line of resultsOf(run?.status)) console.error(printable(line))
    process.exitCode = run?.status?.phase === 'Succeeded' ? 0 : 1
  } finally {
    await client.close()
  }
}

function resultsOf({ outputs, workflow, artifacts = [], push }: AgentRun['status'] = {}): string[] {
  const all = [outputs, ...(workflow?.steps ?? []).map((step) => step.outputs)].flatMap((each) =>
    Object.entries(each ?? {}),
  )
  return [
    ...[...new Map(all)].map(([name, value]) => `Output ${name}: ${value}`),
    ...artifacts.map(({ name, url, key, path }) => `Artifact ${name}: ${url ?? key ?? path ?? ''}`),
    ...(push?.commit ? [`Commit: ${push.commit}`] : []),
  ]
}

async function create(client: Client, manifest: Manifest): Promise<AgentRun> {
  try {
    return await client.create(AgentRun, manifest)
  } catch (error) {
    const name = manifest.metadata?.name
    if (name && error instanceof ApiError && error.code === 409)
      throw new UsageError(`AgentRun ${name} exists already. Choose another name with --name.`)
    throw error
  }
}

const fromPrompt = (name: string, text: string): Manifest => ({
  metadata: { generateName: `${name.slice(0, 40).replace(/[.-]+$/, '')}-` },
  spec: { agentRef: { name }, implementation: { inline: { text } }, runtime: { type: 'job' } },
})

function resuming(earlier: AgentRun, { push }: RunFlags): Manifest {
  const { name } = earlier.metadata
  if (earlier.status?.phase === 'Succeeded' && push === undefined)
    throw new UsageError(`AgentRun ${name} has succeeded, so there is nothing to resume.`)
  return {
    metadata: {
      generateName: earlier.metadata.generateName ?? `${name.slice(0, 40).replace(/[.-]+$/, '')}-`,
    },
    // The earlier run holds its key for as long as it exists.
    spec: { ...earlier.spec, resumeFrom: { name }, cancel: undefined, idempotencyKey: undefined },
  }
}

function withFlags({ metadata, spec }: Manifest, flags: RunFlags): Manifest {
  const { name, namespace, parameter = [], secret = [] } = flags
  const given = parameter.map((assignment) => {
    const [, key, value] = /^([^=]+)=(.*)$/s.exec(assignment) ?? []
    if (key === undefined || value === undefined)
      throw new UsageError(`--parameter ${assignment} has no name or no value. Write NAME=VALUE.`)
    return [key, value] as const
  })
  return {
    metadata: { ...metadata, ...(name && { name }), ...(namespace && { namespace }) },
    spec: {
      ...spec,
      ...(given.length > 0 && { parameters: { ...spec.parameters, ...Object.fromEntries(given) } }),
      ...(secret.length > 0 && { secrets: [...new Set([...(spec.secrets ?? []), ...secret])] }),
      runtime: runtimeWith(spec.runtime, flags),
      workspace: workspaceWith(spec.workspace, flags),
    },
  }
}

function runtimeWith(
  runtime: RunSpec['runtime'],
  { serviceAccount, gracePeriod }: RunFlags,
): RunSpec['runtime'] {
  const config = {
    ...runtime.config,
    ...(serviceAccount !== undefined && { serviceAccount, serviceAccountName: undefined }),
    ...(gracePeriod !== undefined && { terminationGracePeriodSeconds: Math.ceil(gracePeriod / 1000) }),
  }
  return Object.keys(config).length > 0 ? { ...runtime, config } : runtime
}

function workspaceWith(
  workspace: RunSpec['workspace'],
  { repo, ref, gitCredentials, push }: RunFlags,
): RunSpec['workspace'] {
  const { git } = workspace ?? {}
  const url = repo ?? git?.url
  if (url === undefined) {
    const stray = Object.entries({ '--ref': ref, '--git-credentials': gitCredentials, '--push': push }).find(
      ([, value]) => value !== undefined,
    )
    if (stray) throw new UsageError(`${stray[0]} needs a repository. Add --repo URL.`)
    return workspace
  }
  if (push !== undefined && !isBranchName(push))
    throw new UsageError(`--push is ${JSON.stringify(push)}. Give the name of a branch, such as fix/login.`)
  return {
    ...workspace,
    git: {
      ...git,
      url,
      ref: ref ?? git?.ref ?? 'HEAD',
      credentialsSecret: gitCredentials ?? git?.credentialsSecret,
      push: push ?? git?.push,
    },
  }
}
