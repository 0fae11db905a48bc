import { z } from 'zod'
import type { ConflictBudget } from '../index.js'
import { UsageError } from '../observe/index.js'
import { isQuantity } from '../workloads/index.js'
import { objectName, resources, type Resources } from './resources/fields.js'

/** Options of `createAgentControllers`. One that is left out comes from the variable named, or else is the default. */
export interface AgentOptions {
  /**
   * For status, finalizer and label writes. `JANGAR_CONTROLLER_CONFLICT_RETRY_ATTEMPTS` and `…_BASE_MS`.
   * Default: 3 retries from 200 ms.
   */
  conflictRetry?: ConflictBudget
  /**
   * How many runs may be running at once. 0 starts none. `AGENTS_CONTROLLER_CONCURRENCY_AGENT`, `…_NAMESPACE`
   * and `…_CLUSTER`. Default: 5, 10 and 100.
   */
  concurrency?: { perAgent?: number; perNamespace?: number; cluster?: number }
  /** Used if neither the run nor the provider names one. `AGENTS_AGENT_RUNNER_IMAGE`. Default: none. */
  image?: string
  /** Used if neither the run nor the provider names one. `AGENTS_AGENT_RUNNER_SERVICE_ACCOUNT`. Default: `default`. */
  serviceAccount?: string
  /** The provider's and the run's override these. `AGENTS_AGENT_RUNNER_RESOURCES`, as JSON. Default: none. */
  resources?: { requests?: Record<string, string | number>; limits?: Record<string, string | number> }
  /** How long a finished Job is kept. 0 means for ever. `AGENTS_AGENT_RUNNER_JOB_TTL_SECONDS`. Default: 600. */
  jobTtlSeconds?: number
  /**
   * How long a finished run is kept. 0 means for ever. `AGENTS_CONTROLLER_AGENTRUN_RETENTION_SECONDS`.
   * Default: 30 days.
   */
  retentionSeconds?: number
  /**
   * How long a pod may take to start, apart from waiting for quota. 0 means no limit.
   * `AGENTS_AGENT_RUNNER_START_TIMEOUT_SECONDS`. Default: 3600.
   */
  startTimeoutSeconds?: number
  /** How much of each attempt's log is kept. 0 keeps none. `AGENTS_AGENT_RUNNER_LOG_TAIL_BYTES`. Default: 64 KiB. */
  logTailBytes?: number
  /** Has git, ssh and sh. `GIT_INIT_IMAGE`. Default: a release of `docker.io/alpine/git`. */
  gitImage?: string
  /**
   * The user who clones, and the group of a workspace's claim. `auto` leaves both to the cluster.
   * `AGENTS_GIT_RUN_AS_USER`. Default: 65534.
   */
  gitRunAsUser?: number | 'auto'
  /** Default: `process.env`. */
  env?: Readonly<Record<string, string | undefined>>
}

export interface Settings {
  conflictRetry: Required<ConflictBudget>
  concurrency: Required<NonNullable<AgentOptions['concurrency']>>
  image: string | undefined
  serviceAccount: string
  resources: Resources
  jobTtlSeconds: number
  retentionSeconds: number
  startTimeoutSeconds: number
  logTailBytes: number
  gitImage: string | undefined
  gitRunAsUser: number | 'auto'
}

interface Format<T> {
  schema: z.ZodType<T>
  fromText(text: string): unknown
  fix: string
}

const wholeNumber: Format<number> = {
  schema: z.int().min(0),
  // Helm writes a large number as 2.592e+06.
  fromText: (text) => (/^\d+(\.\d+e\+\d+|e\+\d+)?$/.test(text) ? Number(text) : text),
  fix: 'Use a whole number, 0 or more.',
}
const logSize: Format<number> = {
  ...wholeNumber,
  schema: z.int().min(0).max(1e6),
  fix: 'Use a whole number up to 1000000, which a ConfigMap can hold.',
}
const userId: Format<number | 'auto'> = {
  ...wholeNumber,
  schema: z.union([z.int().min(1), z.literal('auto')]),
  fix: 'Use a user id above 0, or auto.',
}
const imageName: Format<string> = {
  schema: z.string().regex(/^\S+$/),
  fromText: String,
  fix: 'Use the name of an image, such as busybox:1.',
}
const accountName: Format<string> = {
  schema: objectName,
  fromText: String,
  fix: 'Use the name of a ServiceAccount.',
}
const resourceLists: Format<Resources> = {
  schema: resources
    .strict()
    .refine(({ requests = {}, limits = {} }) =>
      [...Object.values(requests), ...Object.values(limits)].every(isQuantity),
    ),
  fromText(text): unknown {
    try {
      return JSON.parse(text)
    } catch {
      return text
    }
  },
  fix: 'Write it like {"requests":{"cpu":"250m"},"limits":{"memory":"1Gi"}}.',
}

export function readSettings({ env = process.env, ...options }: AgentOptions = {}): Settings {
  function read<T>(format: Format<T>, option: string, given: unknown, ...variables: string[]): T | undefined {
    const variable = given === undefined ? variables.find((name) => env[name]?.trim()) : undefined
    const value = variable ? format.fromText(env[variable]?.trim() ?? '') : given
    if (value === undefined) return undefined
    const result = format.schema.safeParse(value)
    if (result.success) return result.data
    const shown = typeof value === 'number' ? String(value) : JSON.stringify(value)
    throw new UsageError(`${variable ?? `The option ${option}`} is ${shown}. ${format.fix}`)
  }
  const conflicts = (option: keyof ConflictBudget, suffix: string) =>
    read(
      wholeNumber,
      `conflictRetry.${option}`,
      options.conflictRetry?.[option],
      `JANGAR_CONTROLLER_CONFLICT_RETRY_${suffix}`,
      `AGENTS_CONTROLLER_CONFLICT_RETRY_${suffix}`,
    )
  const limit = (option: keyof Settings['concurrency'], suffix: string) =>
    read(
      wholeNumber,
      `concurrency.${option}`,
      options.concurrency?.[option],
      `AGENTS_CONTROLLER_CONCURRENCY_${suffix}`,
    )
  const plain = <T>(format: Format<T>, option: keyof typeof options, variable: string) =>
    read(format, option, options[option], variable)

  const settings: Settings = {
    conflictRetry: {
      retries: conflicts('retries', 'ATTEMPTS') ?? 3,
      baseMs: conflicts('baseMs', 'BASE_MS') ?? 200,
    },
    concurrency: {
      perAgent: limit('perAgent', 'AGENT') ?? 5,
      perNamespace: limit('perNamespace', 'NAMESPACE') ?? 10,
      cluster: limit('cluster', 'CLUSTER') ?? 100,
    },
    image: plain(imageName, 'image', 'AGENTS_AGENT_RUNNER_IMAGE'),
    serviceAccount: plain(accountName, 'serviceAccount', 'AGENTS_AGENT_RUNNER_SERVICE_ACCOUNT') ?? 'default',
    resources: plain(resourceLists, 'resources', 'AGENTS_AGENT_RUNNER_RESOURCES') ?? {},
    jobTtlSeconds: plain(wholeNumber, 'jobTtlSeconds', 'AGENTS_AGENT_RUNNER_JOB_TTL_SECONDS') ?? 600,
    retentionSeconds:
      plain(wholeNumber, 'retentionSeconds', 'AGENTS_CONTROLLER_AGENTRUN_RETENTION_SECONDS') ?? 30 * 86_400,
    startTimeoutSeconds:
      plain(wholeNumber, 'startTimeoutSeconds', 'AGENTS_AGENT_RUNNER_START_TIMEOUT_SECONDS') ?? 3600,
    logTailBytes: plain(logSize, 'logTailBytes', 'AGENTS_AGENT_RUNNER_LOG_TAIL_BYTES') ?? 64 * 1024,
    gitImage: plain(imageName, 'gitImage', 'GIT_INIT_IMAGE'),
    gitRunAsUser: plain(userId, 'gitRunAsUser', 'AGENTS_GIT_RUN_AS_USER') ?? 65_534,
  }
  refuseUnknown(options, settings)
  refuseUnknown(options.conflictRetry, settings.conflictRetry)
  refuseUnknown(options.concurrency, settings.concurrency)
  return settings
}

function refuseUnknown(given: unknown, known: object): void {
  const names = Object.keys(known)
  const unknownName =
    typeof given === 'object' ? Object.keys(given ?? {}).find((name) => !names.includes(name)) : given
  if (unknownName !== undefined)
    throw new UsageError(
      `createAgentControllers: ${JSON.stringify(unknownName)} is none of ${names.join(', ')}.`,
    )
}
