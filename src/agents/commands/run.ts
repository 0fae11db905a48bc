import { AgentRun } from '../index.js'
import { runSpec } from '../resources/run-spec.js'
import { UsageError } from '../../base/usage-error.js'
import { ApiError, createClient, type AccessOptions, type Client, type ManifestOf } from '../../index.js'
import { readManifests } from '../../testing/manifests.js'
import { printLogs } from './logs.js'

export interface RunFlags extends AccessOptions {
  namespace?: string
  file?: string
  resume?: string
  name?: string
  parameter?: string[]
  repo?: string
  ref?: string
}

type Manifest = Pick<AgentRun, 'spec'> & Pick<ManifestOf<typeof AgentRun>, 'metadata'>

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
      ? fromFile(file)
      : resume
        ? await resuming(client, resume)
        : fromPrompt(agent ?? '', prompt ?? '')
    const created = await create(client, withFlags(base, flags))
    console.error(`Created AgentRun ${created.metadata.name}. It goes on if you press Ctrl-C.`)
    const run = await printLogs(client, created, true)
    process.exitCode = run?.status?.phase === 'Succeeded' ? 0 : 1
  } finally {
    await client.close()
  }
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

function fromFile(file: string): Manifest {
  const [manifest, ...others] = readManifests([file])
  if (manifest?.kind !== AgentRun.kind || manifest.apiVersion !== AgentRun.apiVersion || others.length > 0) {
    const found = manifest
      ? [manifest, ...others].map(({ kind, apiVersion }) => `${kind} (${apiVersion})`)
      : ['nothing']
    throw new UsageError(
      `${file} must hold one AgentRun (${AgentRun.apiVersion}), and holds ${found.join(', ')}. Apply other objects with kubectl first.`,
    )
  }
  const { data: spec, error } = runSpec.strict().safeParse(manifest.spec)
  if (spec) return { metadata: manifest.metadata, spec }
  const problems = error.issues.map(({ path, message }) => `${['spec', ...path].join('.')}: ${message}`)
  throw new UsageError(`In ${file}, ${problems.join('; ')}`)
}

async function resuming(client: Client, name: string): Promise<Manifest> {
  const earlier = await client.get(AgentRun, name)
  if (!earlier) throw new UsageError(`There is no AgentRun ${name}. Check its name and namespace.`)
  if (earlier.status?.phase === 'Succeeded')
    throw new UsageError(`AgentRun ${name} has succeeded, so there is nothing to resume.`)
  return {
    metadata: {
      generateName: earlier.metadata.generateName ?? `${name.slice(0, 40).replace(/[.-]+$/, '')}-`,
    },
    // The earlier run holds its key for as long as it exists.
    spec: { ...earlier.spec, resumeFrom: { name }, cancel: undefined, idempotencyKey: undefined },
  }
}

function withFlags(
  { metadata, spec }: Manifest,
  { name, namespace, parameter = [], repo, ref }: RunFlags,
): Manifest {
  const given = parameter.map((assignment) => {
    const [, key, value] = /^([^=]+)=(.*)$/s.exec(assignment) ?? []
    if (key === undefined || value === undefined)
      throw new UsageError(`--parameter ${assignment} has no name or no value. Write NAME=VALUE.`)
    return [key, value] as const
  })
  const url = repo ?? spec.workspace?.git?.url
  if (ref !== undefined && url === undefined)
    throw new UsageError('--ref needs a repository. Add --repo URL.')
  const git =
    url === undefined
      ? undefined
      : { ...spec.workspace?.git, url, ref: ref ?? spec.workspace?.git?.ref ?? 'HEAD' }
  return {
    metadata: { ...metadata, ...(name && { name }), ...(namespace && { namespace }) },
    spec: {
      ...spec,
      ...(given.length > 0 && { parameters: { ...spec.parameters, ...Object.fromEntries(given) } }),
      ...(git && { workspace: { ...spec.workspace, git } }),
    },
  }
}
