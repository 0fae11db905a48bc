import type { Agent, AgentProvider } from '../resources/definitions.js'
import type { Implementation } from '../resources/fields.js'
import type { RunSpec } from '../resources/run-spec.js'
import type { AgentRun } from '../resources/run.js'
import type { Settings } from '../settings.js'
import type { Attempt } from './attempt.js'
import { wait, type Wait } from './refusal.js'
import { outputsBefore } from './workflow.js'

/** The objects that a run names, as far as they exist. */
export interface Definitions {
  agent: Agent | undefined
  provider: AgentProvider | undefined
  implementations: ReadonlyMap<string, Implementation | undefined>
}

/** An attempt with its references resolved and its defaults applied. */
export interface Task {
  is: 'task'
  run: AgentRun
  attempt: Attempt
  agent: Agent
  provider: AgentProvider
  implementation: Implementation
  parameters: Record<string, string>
  workload: NonNullable<RunSpec['workload']>
  config: NonNullable<RunSpec['runtime']['config']>
  image: string | undefined
  serviceAccount: string
  /** The one that the pod gets if the run names none. */
  defaultServiceAccount: string
}

/** The inline implementation, or the name of an ImplementationSpec. A step's own replaces the run's. */
export const implementationFor = (
  { spec }: AgentRun,
  { step }: Attempt,
): Implementation | string | undefined =>
  step?.implementation?.inline ??
  step?.implementationSpecRef?.name ??
  spec.implementation?.inline ??
  spec.implementationSpecRef?.name

export function resolveTask(
  run: AgentRun,
  attempt: Attempt,
  definitions: Definitions,
  settings: Settings,
): Task | Wait {
  const { agent, provider, implementations } = definitions
  const { spec } = run
  if (!agent) return wait('MissingAgent', `Waiting for Agent ${spec.agentRef.name}`)
  if (!provider) return wait('MissingProvider', `Waiting for AgentProvider ${agent.spec.providerRef.name}`)
  const source = implementationFor(run, attempt) ?? ''
  const implementation = typeof source === 'string' ? implementations.get(source) : source
  if (!implementation)
    return wait(
      'MissingImplementation',
      `Waiting for ImplementationSpec ${typeof source === 'string' ? source : ''}`,
    )

  const workload = attempt.step?.workload ?? spec.workload ?? {}
  const config = spec.runtime.config ?? {}
  const defaults = provider.spec.workload
  const defaultServiceAccount = defaults?.serviceAccountName ?? settings.serviceAccount
  return {
    is: 'task',
    run,
    attempt,
    agent,
    provider,
    implementation,
    parameters: withMappings(
      { ...outputsBefore(run, attempt), ...spec.parameters, ...attempt.step?.parameters },
      implementation,
    ),
    workload,
    config,
    image: workload.image?.trim() || defaults?.image?.trim() || settings.image,
    serviceAccount: config.serviceAccount ?? config.serviceAccountName ?? defaultServiceAccount,
    defaultServiceAccount,
  }
}

function withMappings(given: Record<string, string>, { contract }: Implementation): Record<string, string> {
  const parameters = new Map(Object.entries(given))
  for (const { from, to } of contract?.mappings ?? []) {
    const value = parameters.get(from)
    if (value?.trim() && !parameters.get(to)?.trim()) parameters.set(to, value)
  }
  return Object.fromEntries(parameters)
}

/** Each is a name or `{ name }`. One of another shape gives `undefined`. */
export const pullSecretsOf = ({ config }: Pick<Task, 'config'>): (string | undefined)[] =>
  (config.imagePullSecrets ?? []).map((entry) => {
    const name: unknown = typeof entry === 'object' && entry && 'name' in entry ? entry.name : entry
    return typeof name === 'string' ? name : undefined
  })
