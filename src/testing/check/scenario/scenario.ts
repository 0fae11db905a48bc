import { isFields } from '../../../kube/json.js'
import { CustomResourceDefinition, Namespace } from '../../../kube/kinds.js'
import { messageOf, toMs, UsageError } from '../../../observe/index.js'
import { mostShards } from '../../../base/limits.js'
import { refuseUnknownOptions } from '../../../base/options.js'
import { isDefinition, type Definition } from '../../../runtime/define/definitions.js'
import { readManifests, type AnyManifest } from '../../manifests.js'
import { ModuleLoader } from '../../../loader/module-loader.js'
import { Accepted } from '../accepted.js'
import { builtManager, type Project } from '../kubebuilder/project.js'
import { stepsIn } from '../steps/steps.js'
import { ignoring, type Ignored } from './ignore.js'
import { deletesObjects, faultEntries, faultNames, type FaultName } from './faults.js'
import { parsePlan, updateFaults, type Plan } from './plan.js'
import type { CheckOptions, ControllerSource, ControllerStart, Fakes, ScenarioRun } from './types.js'

export type AnyFakes = Fakes | undefined
export type AnyOptions = CheckOptions<AnyFakes>

/** Applies objects as the first step does. */
export interface Applier {
  apply(manifests: readonly AnyManifest[]): Promise<unknown>
}

export interface Step {
  name: string
  /** Absent for the first apply and the final deletion, which every scenario has. */
  act?: (run: ScenarioRun<AnyFakes>, applier: Applier) => unknown
  /** Whether it ends with the specs that the scenario gives. Default: true. */
  isOnRoute?: boolean
}

/** The options of a check, validated and with defaults filled in. */
export interface Scenario extends Pick<
  AnyOptions,
  'exec' | 'setup' | 'pods' | 'invariants' | 'atRest' | 'strict' | 'partial' | 'allowOutside'
> {
  project: Project | undefined
  /** Whether functions of the user's take part in a run, which may share anything with a program. */
  hasFunctions: boolean
  crds: AnyManifest[]
  manifests: AnyManifest[]
  steps: Step[]
  /** Creates the controllers from freshly loaded modules, so that they keep no state from before a crash. */
  makeControllers(start: Omit<ControllerStart<AnyFakes>, 'load'>): Promise<Definition[]>
  ignored: Ignored
  faults: readonly FaultName[]
  /** Whether the user has chosen the faults or the plan. */
  isNarrowed: boolean
  /** A user who skips such a fault may have steps that the deletion needs. */
  mayDeleteEarly: boolean
  accepted: Accepted
  pairs: number
  schedules: number
  server: NonNullable<AnyOptions['server']>
  replicas: number
  shards: number
  startTime: number | undefined
  /** The faults that the user has named. */
  chosen: readonly FaultName[]
  /** If set, only this plan runs. */
  replay: Plan | undefined
  seed: number
  /** Each backend has its own default. */
  concurrency: number | undefined
  budgetMs: number
  quietMs: number
  stepTimeoutMs: number
}

const mostReplicas = 16
const isoTime = /^\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-]\d\d:?\d\d))?$/
// `Date` would take the 30th of February for a day in March.
const isIsoTime = (text: string): boolean =>
  isoTime.test(text) && new Date(text.slice(0, 10)).toJSON().startsWith(text.slice(0, 10))

const optionNames =
  'controllers exec kubebuilder apply setup steps invariants atRest pods ignore faults skip pairs schedules server replicas shards startTime strict partial accepted allowOutside replay seed budget concurrency quiet stepTimeout kubeconfig onProgress'.split(
    ' ',
  )

/** @param project what `options.kubebuilder` holds */
export function scenarioOf(given: AnyOptions, project?: Project): Scenario {
  const options = project?.main ? { ...given, exec: builtManager } : given
  check(options)
  const {
    exec,
    setup,
    pods,
    invariants,
    atRest,
    strict,
    replay,
    faults,
    skip = [],
    seed = 1,
    concurrency,
  } = options
  const all = (options.apply ?? project?.samples ?? []).flatMap((source) =>
    typeof source === 'string' ? readManifests([source]) : [source],
  )
  const isCrd = ({ kind }: AnyManifest) => kind === CustomResourceDefinition.kind
  const isNamespace = ({ kind }: AnyManifest) => kind === Namespace.kind
  const stepTimeoutMs = toMs(options.stepTimeout ?? '2m', 'stepTimeout')
  const own =
    typeof options.steps === 'string'
      ? stepsIn(options.steps, stepTimeoutMs)
      : Object.entries(options.steps ?? {}).map(([name, act]): Step => ({ name, act: (run) => act(run) }))
  const steps = [{ name: 'apply' }, ...own, { name: 'delete' }]
  const importer = new ModuleLoader()
  const scenario: Scenario = {
    ...{ exec, setup, pods, invariants, atRest, strict, steps, seed, concurrency, project, stepTimeoutMs },
    hasFunctions: [setup, invariants, atRest].some(Boolean) || isFields(options.steps),
    faults: faultNames.filter((fault) => (faults?.includes(fault) ?? true) && !skip.includes(fault)),
    isNarrowed: faults !== undefined || replay !== undefined,
    mayDeleteEarly: own.length === 0 || !skip.some(deletesObjects),
    accepted: options.accepted === undefined ? new Accepted() : Accepted.read(options.accepted),
    partial: options.partial,
    allowOutside: options.allowOutside,
    pairs: options.pairs ?? (faults ? 0 : 30),
    schedules: options.schedules ?? (faults || options.pairs === 0 ? 0 : 100),
    server: exec === undefined ? (options.server ?? 'both') : 'real',
    replicas: options.replicas ?? 1,
    shards: options.shards ?? 1,
    startTime: options.startTime === undefined ? undefined : new Date(options.startTime).getTime(),
    chosen: faults ?? [],
    crds: all.filter(isCrd),
    manifests: [...all.filter(isNamespace), ...all.filter((each) => !isCrd(each) && !isNamespace(each))],
    async makeControllers({ namespace, fakes }) {
      const load = importer.begin() as ControllerStart['load']
      const controllers: Definition[] = []
      for (const source of [options.controllers ?? []].flat())
        controllers.push(...(await make(source, { namespace, fakes, load })))
      return controllers
    },
    ignored: ignoring(options.ignore ?? []),
    replay: replay === undefined ? undefined : parsePlan(replay, steps.length),
    budgetMs: toMs(options.budget ?? '10m', 'budget'),
    quietMs: toMs(options.quiet ?? (exec === undefined ? '1s' : '3s'), 'quiet'),
  }
  const needed = scenario.server === 'real' ? whatNeedsSimulation(scenario, options) : undefined
  const where =
    exec === undefined ? 'server is "real". Use "both" or "memory"' : 'a program cannot be simulated'
  if (needed) throw new UsageError(`Only a simulation has ${needed}, and ${where}.`)
  return scenario
}

/** What the user has asked for that a real server cannot give. */
export function whatNeedsSimulation(scenario: Scenario, { schedules }: AnyOptions): string | undefined {
  const named = [...scenario.chosen, ...(scenario.replay ?? []).map(({ fault }) => fault)]
  const fault = named.find((each) => faultEntries[each].isSimulated)
  if (fault) return `the fault ${fault}`
  if (scenario.replicas > 1 || scenario.shards > 1) return 'replicas and shards'
  return schedules ? 'schedules' : undefined
}

async function make(
  source: ControllerSource<AnyFakes>,
  start: ControllerStart<AnyFakes>,
): Promise<Definition[]> {
  const fromFile = async (file: string | URL) => {
    const exports = await start.load(file).catch((cause: unknown) => {
      throw new UsageError(`Cannot load ${String(file)}: ${messageOf(cause)}`, { cause })
    })
    return exports.default
  }
  const made = [await (typeof source === 'function' ? source(start) : fromFile(source))].flat()
  if (made.length > 0 && made.every(isDefinition)) return made
  const subject =
    typeof source === 'function'
      ? 'What a function in controllers returns'
      : `The default export of ${String(source)}`
  throw new UsageError(
    `${subject} must be the result of defineController or defineAdmission, or a list of them.`,
  )
}

function check(options: AnyOptions): void {
  const expect = (holds: boolean, fix: string): void => {
    if (!holds) throw new UsageError(fix)
  }
  refuseUnknownOptions('checkConvergence', options, optionNames)
  const {
    controllers,
    exec,
    apply = options.kubebuilder === undefined ? undefined : [],
    steps = {},
    invariants = {},
    atRest = {},
    ignore = [],
    skip = [],
    pairs = 0,
    faults = faultNames,
    concurrency = 1,
  } = options
  const sources: unknown[] = [controllers].flat()
  const isSource = (source: unknown) =>
    ['string', 'function'].includes(typeof source) || source instanceof URL
  expect(
    exec === undefined || controllers === undefined,
    `Give either controllers or ${options.kubebuilder === undefined ? 'exec' : 'kubebuilder'}, and not both.`,
  )
  expect(exec === undefined || typeof exec === 'string', 'exec must be a command line, as one text.')
  expect(
    exec !== undefined || (sources.length > 0 && sources.every(isSource)),
    "controllers must be a module's path or URL, or a function that makes the controllers, so that a crash can drop their memory.",
  )
  expect([apply, ignore, faults, skip].every(Array.isArray), 'apply, ignore, faults and skip must be lists.')
  expect(
    [typeof steps === 'string' ? {} : steps, invariants, atRest].every(
      (named) => isFields(named) && Object.values(named).every((each) => typeof each === 'function'),
    ),
    "steps, invariants and atRest are functions by name, as in { 'scale up': ({ client }) => … }. steps may also be the path of a YAML file.",
  )
  const unknownFault = [...faults, ...skip].find((fault) => !faultNames.includes(fault))
  expect(
    unknownFault === undefined,
    `There is no fault "${unknownFault}". The faults are ${faultNames.join(', ')}.`,
  )
  expect(!(options.strict && options.partial), 'Give either strict or partial, and not both.')
  expect(Number.isSafeInteger(options.seed ?? 1), 'seed must be a whole number.')
  expect(Number.isInteger(pairs) && pairs >= 0, 'pairs must be a whole number, 0 or more.')
  const { schedules = 0, server = 'both', replicas = 1, shards = 1, startTime = 0 } = options
  const isFrom = (value: number, least: number, most = Infinity) =>
    Number.isInteger(value) && value >= least && value <= most
  expect(isFrom(schedules, 0), 'schedules must be a whole number, 0 or more.')
  expect(['memory', 'real', 'both'].includes(server), 'server must be "memory", "real" or "both".')
  expect(exec === undefined || server !== 'memory', 'A program cannot be simulated. Leave server out.')
  expect(
    exec === undefined || options.startTime === undefined,
    "A program runs on this machine's clock. Leave startTime out.",
  )
  expect(
    server !== 'memory' || options.kubeconfig === undefined,
    'With server "memory", the check uses no cluster. Leave kubeconfig out.',
  )
  expect(
    options.kubebuilder === undefined || options.kubeconfig === undefined,
    "A project's roles and webhooks are installed only in a private cluster. Leave kubeconfig out.",
  )
  expect(isFrom(replicas, 1, mostReplicas), `replicas must be a whole number from 1 to ${mostReplicas}.`)
  expect(isFrom(shards, 1, mostShards), `shards must be a whole number from 1 to ${mostShards}.`)
  expect(
    // Any other text would be read in this machine's time zone.
    !Number.isNaN(new Date(startTime).getTime()) && (typeof startTime !== 'string' || isIsoTime(startTime)),
    'startTime must be a date, or a time with its zone, such as 2030-03-31T00:30:00Z.',
  )
  expect(
    !options.faults?.includes('revert') || updateFaults.some((fault) => faults.includes(fault)),
    `The fault revert takes an update back. Add one of ${updateFaults.join(', ')}.`,
  )
  expect(faults.length > 0, 'faults is empty. Name at least one, or leave it out to try all.')
  expect(
    faults.some((fault) => !skip.includes(fault)),
    'Every fault is skipped. Leave at least one.',
  )
  expect(Number.isInteger(concurrency) && concurrency > 0, 'concurrency must be a whole number, 1 or more.')
}
