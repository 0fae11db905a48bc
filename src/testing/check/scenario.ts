import { isFields } from '../../kube/json.js'
import { CustomResourceDefinition } from '../../kube/kinds.js'
import { messageOf, toMs, UsageError } from '../../observe/index.js'
import { refuseUnknownOptions } from '../../base/options.js'
import { isDefinition, type Definition } from '../../runtime/define/definitions.js'
import { readManifests, type AnyManifest } from '../manifests.js'
import { FreshImporter } from '../fresh-import.js'
import { ignoring, type Ignored } from './ignore.js'
import { faultNames, parsePlan, undisturbed, type FaultName, type Plan } from './plans.js'
import type { CheckOptions, ControllerSource, ControllerStart, Fakes, ScenarioRun } from './types.js'

export type AnyFakes = Fakes | undefined
export type AnyOptions = CheckOptions<AnyFakes>

export interface Step {
  name: string
  /** Absent for the first apply and the final deletion, which every scenario has. */
  act?: (run: ScenarioRun<AnyFakes>) => unknown
}

/** The options of a check, validated and with defaults filled in. */
export interface Scenario extends Pick<AnyOptions, 'setup' | 'pods' | 'invariants'> {
  crds: AnyManifest[]
  manifests: AnyManifest[]
  steps: Step[]
  /** Creates the controllers from freshly loaded modules, so that they keep no state from before a crash. */
  makeControllers(start: Omit<ControllerStart<AnyFakes>, 'load'>): Promise<Definition[]>
  ignored: Ignored
  faults: readonly FaultName[]
  /** If set, only these plans run. */
  replay: Plan[] | undefined
  seed: number
  concurrency: number
  budgetMs: number
  quietMs: number
  stepTimeoutMs: number
}

const optionNames =
  'controllers apply setup steps invariants pods ignore faults replay seed budget concurrency quiet stepTimeout kubeconfig onProgress'.split(
    ' ',
  )

export function scenarioOf(options: AnyOptions): Scenario {
  check(options)
  const { setup, pods, invariants, replay, faults = faultNames, seed = 1, concurrency = 4 } = options
  const all = options.apply.flatMap((source) =>
    typeof source === 'string' ? readManifests([source]) : [source],
  )
  const isCrd = ({ kind }: AnyManifest) => kind === CustomResourceDefinition.kind
  const own = Object.entries(options.steps ?? {}).map(([name, act]) => ({ name, act }))
  const steps = [{ name: 'apply' }, ...own, { name: 'delete' }]
  const importer = new FreshImporter()
  return {
    ...{ setup, pods, invariants, steps, faults, seed, concurrency },
    crds: all.filter(isCrd),
    manifests: all.filter((manifest) => !isCrd(manifest)),
    async makeControllers(start) {
      const load = importer.begin() as ControllerStart['load']
      const controllers: Definition[] = []
      for (const source of [options.controllers].flat())
        controllers.push(...(await make(source, { ...start, load })))
      return controllers
    },
    ignored: ignoring(options.ignore ?? []),
    replay:
      replay === undefined ? undefined : replay === undisturbed ? [] : [parsePlan(replay, steps.length)],
    budgetMs: toMs(options.budget ?? '5m', 'budget'),
    quietMs: toMs(options.quiet ?? '1s', 'quiet'),
    stepTimeoutMs: toMs(options.stepTimeout ?? '2m', 'stepTimeout'),
  }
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
    apply,
    steps = {},
    invariants = {},
    ignore = [],
    faults = faultNames,
    concurrency = 1,
  } = options
  const sources: unknown[] = [controllers].flat()
  const isSource = (source: unknown) =>
    ['string', 'function'].includes(typeof source) || source instanceof URL
  expect(
    sources.length > 0 && sources.every(isSource),
    "controllers must be a module's path or URL, or a function that makes the controllers, so that a crash can drop their memory.",
  )
  expect([apply, ignore, faults].every(Array.isArray), 'apply, ignore and faults must be lists.')
  expect(
    [steps, invariants].every(
      (named) => isFields(named) && Object.values(named).every((each) => typeof each === 'function'),
    ),
    "steps and invariants are functions by name, as in { 'scale up': ({ client }) => … }.",
  )
  const unknownFault = faults.find((fault) => !faultNames.includes(fault))
  expect(
    unknownFault === undefined,
    `There is no fault "${unknownFault}". The faults are ${faultNames.join(', ')}.`,
  )
  expect(Number.isSafeInteger(options.seed ?? 1), 'seed must be a whole number.')
  expect(faults.length > 0, 'faults is empty. Name at least one, or leave it out to try all.')
  expect(Number.isInteger(concurrency) && concurrency > 0, 'concurrency must be a whole number, 1 or more.')
}
