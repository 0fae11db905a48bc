import { gitSourceProblems, isBranchName } from '../../git/index.js'
import type { Agent, AgentProvider } from '../resources/definitions.js'
import { isQuantity } from '../../workloads/index.js'
import { api, type Implementation, type Resources } from '../resources/fields.js'
import { longestParameter } from '../resources/run-spec.js'
import { checkAccess } from './access.js'
import { invalid, type Refusal } from './refusal.js'
import { pullSecretsOf, type Task } from './task.js'
import { givenWorkspace } from './workspace.js'

// Validation that the CRD schema cannot express. Each message names the field.

export function checkTask(task: Task): Refusal | undefined {
  return (
    checkProvider(task.provider) ??
    checkImplementation(task.implementation) ??
    checkSystemPrompt(task.agent) ??
    checkWorkload(task) ??
    checkWorkspace(task) ??
    checkPodSettings(task) ??
    checkParameters(task) ??
    checkAccess(task)
  )
}

export function checkProvider({ metadata, spec }: AgentProvider): Refusal | undefined {
  const subject = `AgentProvider ${metadata.name}: spec`
  if (!spec.binary.trim())
    return invalid('MissingBinary', `${subject}.binary is blank. Name the program to run.`)
  return checkQuantities(spec.workload?.resources, `${subject}.workload.resources`)
}

export function checkImplementation({ text, summary, contract }: Implementation): Refusal | undefined {
  if (!text.trim() && !summary?.trim())
    return invalid('MissingText', "The implementation's text is blank. Write the prompt there.")
  const mapped = contract?.mappings?.flatMap(({ from, to }) => [from, to]) ?? []
  if ([...(contract?.requiredKeys ?? []), ...mapped].every((key) => key.trim())) return undefined
  return invalid(
    'InvalidContract',
    "A name in the implementation's contract.requiredKeys or mappings is blank.",
  )
}

export function checkSystemPrompt({ metadata, spec: { defaults } }: Agent): Refusal | undefined {
  if (defaults?.systemPrompt?.trim() || defaults?.systemPromptRef) return undefined
  return invalid(
    'MissingSystemPromptConfiguration',
    `Agent ${metadata.name} needs spec.defaults.systemPrompt or spec.defaults.systemPromptRef.`,
  )
}

function checkQuantity(value: unknown, field: string): Refusal | undefined {
  if (isQuantity(value)) return undefined
  return invalid('InvalidQuantity', `${field} is ${JSON.stringify(value)}. Write it like 500m, 2 or 1Gi.`)
}

const checkQuantities = (resources: Resources | undefined, field: string): Refusal | undefined =>
  Object.entries(resources ?? {})
    .flatMap(([list, values = {}]) =>
      Object.entries(values).map(([name, value]) => checkQuantity(value, `${field}.${list}.${name}`)),
    )
    .find(Boolean)

const stepField = ({ attempt }: Task): string => `spec.workflow.steps[${attempt.index}]`
const workloadField = (task: Task): string =>
  `${task.attempt.step?.workload ? stepField(task) : 'spec'}.workload`

function checkWorkload(task: Task): Refusal | undefined {
  const { image, workload, config, provider } = task
  const field = workloadField(task)
  if (!image) {
    const others = `spec.workload.image of AgentProvider ${provider.metadata.name}, or the controller's AGENTS_AGENT_RUNNER_IMAGE`
    return invalid('MissingWorkloadImage', `No image is named. Set ${field}.image, ${others}.`)
  }
  if (pullSecretsOf(task).includes(undefined))
    return invalid(
      'InvalidField',
      'Each of spec.runtime.config.imagePullSecrets must be a name, or { name }.',
    )
  return (
    checkQuantities(workload.resources, `${field}.resources`) ??
    checkQuantities(config.resources, 'spec.runtime.config.resources') ??
    workload.volumes
      ?.map(({ sizeLimit = 0 }, index) => checkQuantity(sizeLimit, `${field}.volumes[${index}].sizeLimit`))
      .find(Boolean)
  )
}

function checkWorkspace(task: Task): Refusal | undefined {
  const { git, storage } = task.run.spec.workspace ?? {}
  const [problem] = git ? gitSourceProblems(git) : []
  if (problem) return invalid('InvalidField', `spec.workspace.git.${problem}.`)
  if (git?.push && !isBranchName(git.push))
    return invalid(
      'InvalidField',
      `spec.workspace.git.push is ${JSON.stringify(git.push)}. Give the name of a branch, such as fix/login.`,
    )
  if (git?.push && givenWorkspace(task))
    return invalid(
      'InvalidField',
      `spec.workspace.git.push needs /workspace to be the run's own, and ${workloadField(task)}.volumes mounts it. Use spec.workspace.storage.`,
    )
  if (
    Object.values(git?.author ?? {}).some((text) => /[<>\p{Cc}]/u.test(text) || !/[\p{L}\p{N}]/u.test(text))
  )
    return invalid(
      'InvalidField',
      'The name and the email of spec.workspace.git.author must each have a letter, and no <, > or line break.',
    )
  return checkQuantity(storage?.size ?? 0, 'spec.workspace.storage.size')
}

function checkPodSettings({ agent, config }: Task): Refusal | undefined {
  const { podLabels, podAnnotations, securityContext } = config
  const reserved = Object.keys({ ...podLabels, ...podAnnotations }).find(
    (key) =>
      key.startsWith(`${api.group}/`) || /^(batch\.kubernetes\.io\/)?(job-name|controller-uid)$/.test(key),
  )
  if (reserved)
    return invalid(
      'InvalidField',
      `spec.runtime.config sets ${reserved} on the pod, which the controller needs. Remove it.`,
    )
  const { privileged, capabilities, procMount = 'Default' } = securityContext ?? {}
  if (
    agent.spec.security?.allowPrivileged ||
    !(privileged || capabilities?.add?.length || procMount !== 'Default')
  )
    return undefined
  return invalid(
    'PrivilegeNotAllowed',
    `spec.runtime.config.securityContext adds privileges, and Agent ${agent.metadata.name} lacks spec.security.allowPrivileged.`,
  )
}

function checkParameters(task: Task): Refusal | undefined {
  const { run, parameters, implementation, attempt } = task
  const given = new Map(Object.entries(parameters))
  for (const [key, value] of given) {
    const isOutput = !Object.hasOwn({ ...run.spec.parameters, ...attempt.step?.parameters }, key)
    if (isOutput || Buffer.byteLength(value) <= longestParameter) continue
    const owner = Object.hasOwn(attempt.step?.parameters ?? {}, key) ? stepField(task) : 'spec'
    const message = `${owner}.parameters.${key} is over ${longestParameter} bytes. Put long text in the implementation.`
    return invalid('ParameterValueTooLarge', message)
  }
  const requiredKeys = implementation.contract?.requiredKeys ?? []
  const missingKeys = requiredKeys.filter((key) => !given.get(key)?.trim())
  if (missingKeys.length === 0) return undefined
  const where = attempt.step ? `spec.parameters or ${stepField(task)}.parameters` : 'spec.parameters'
  const orOutputs = attempt.index > 0 ? ", or in an earlier step's outputs" : ''
  const message = `The implementation's contract requires ${missingKeys.join(', ')} in ${where}${orOutputs}.`
  return { ...invalid('MissingRequiredMetadata', message), contract: { requiredKeys, missingKeys } }
}
