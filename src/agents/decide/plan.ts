import type { Pod } from '../../kube/kinds.js'
import { hasStarted, type AgentRun } from '../resources/run.js'
import type { Settings } from '../settings.js'
import { attemptAt, stepsOf, type Attempt } from './attempt.js'
import { checkTask } from './checks.js'
import { manifestsFor, type Manifests } from './manifests.js'
import { invalid, type Refusal, type Wait } from './refusal.js'
import { findUnsupported } from './unsupported.js'
import { resolveTask, type Definitions } from './task.js'
import { maxBytes } from './template.js'

export type Plan = (Manifests & { is: 'ready' }) | Refusal | Wait

// Linux will not start a program with a longer argument or variable.
const longestArgument = 2 ** 17 - 1

/**
 * What to create for an attempt. A run's first attempt also validates every later step, before any Job runs.
 */
export function plan(run: AgentRun, attempt: Attempt, definitions: Definitions, settings: Settings): Plan {
  const own = findUnsupported(run, definitions) ?? planAttempt(run, attempt, definitions, settings)
  if (own.is !== 'ready' || hasStarted(run)) return own
  for (let index = attempt.index + 1; index < stepsOf(run).length; index++) {
    const later = planAttempt(run, attemptAt(run, index, 1), definitions, settings)
    if (later.is !== 'ready') return later
  }
  return own
}

/** The pod that each step would get now. */
export const podSpecsOf = (run: AgentRun, definitions: Definitions, settings: Settings): Pod['spec'][] =>
  Array.from({ length: Math.max(1, stepsOf(run).length) }, (_, index) => {
    const task = resolveTask(run, attemptAt(run, index, 1), definitions, settings)
    return task.is === 'task' ? manifestsFor(task, settings).job.spec?.template.spec : undefined
  })

function planAttempt(run: AgentRun, attempt: Attempt, definitions: Definitions, settings: Settings): Plan {
  const task = resolveTask(run, attempt, definitions, settings)
  if (task.is === 'waiting') return task
  const refused = checkTask(task)
  if (refused) return refused
  const manifests = manifestsFor(task, settings)
  return checkFiles(manifests) ?? checkContainer(manifests) ?? { is: 'ready', ...manifests }
}

function checkFiles({ configMaps }: Manifests): Refusal | undefined {
  const full = configMaps.find(({ data = {} }) => Buffer.byteLength(Object.values(data).join('')) > maxBytes)
  if (!full) return undefined
  const subject = full.data?.['run.json'] ? "The implementation's text" : "The AgentProvider's inputFiles"
  return invalid(
    'InputTooLarge',
    `${subject} would need over 1 MiB when filled in. Pass large input in a volume.`,
  )
}

function checkContainer({ job }: Manifests): Refusal | undefined {
  const { containers, volumes = [] } = job.spec?.template.spec ?? {}
  const { args = [], env = [], volumeMounts = [] } = containers?.[0] ?? {}
  const texts = [...args, ...env.map(({ name, value = '' }) => `${name}=${value}`)]
  const entry = (problem: string): string =>
    `An entry of the AgentProvider's argsTemplate or envTemplate would ${problem} when filled in. Pass it in inputFiles.`
  if (texts.some((text) => Buffer.byteLength(text) > longestArgument))
    return invalid('InputTooLarge', entry('be over 128 KiB'))
  if (texts.some((text) => text.includes('\0'))) return invalid('InvalidField', entry('hold a NUL'))

  const taken = [...volumes.map(({ name }) => name), ...volumeMounts.map(({ mountPath }) => mountPath)]
  const twice = taken.find((place, index) => taken.indexOf(place) < index)
  if (twice === undefined) return undefined
  return invalid(
    'InvalidField',
    `${twice} is used twice. Give each of workload.volumes and inputFiles its own name and path.`,
  )
}
