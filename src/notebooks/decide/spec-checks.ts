import { gitSourceProblems } from '../../git/index.js'
import { stringifyJson } from '../../index.js'
import { toMs } from '../../observe/index.js'
import { isDnsSubdomain, isQuantity } from '../../workloads/index.js'
import { codeFolder, ownVolumePrefix, registryOf, workFolder } from '../manifests/children.js'
import type { Job } from '../resources/resource.js'
import { imagePattern, registryPattern, type Settings } from '../settings.js'
import type { BuildConfig, Source, Spec } from '../resources/spec.js'

type MaybeProblem = string | false | undefined
const present = (problems: MaybeProblem[]): string[] => problems.filter((each) => typeof each === 'string')

const longestTimeout = '8760h'
/** They travel in one argument of a program, which Linux limits to 128 KiB. */
const largestParameters = 64 * 1024

/** The problems of a job that its CRD cannot check. Each message names the field and the fix. */
export function problemsOf({ spec }: Job, settings: Settings): string[] {
  const { buildConfig } = spec.podConfig
  return present([
    ...sourceProblems('notebook', spec.notebook),
    ...(spec.goldenNotebook ? sourceProblems('goldenNotebook', spec.goldenNotebook) : []),
    timeoutProblem('timeout', spec.timeout),
    timeoutProblem('validationConfig.cellTimeout', spec.validationConfig?.cellTimeout ?? longestTimeout),
    ...parameterProblems(spec.parameters),
    /^\/|(^|\/)\.\.(\/|$)|\p{Cc}|\/$/u.test(spec.output?.path ?? '') &&
      'output.path must name a file from the root of the claim, with no ".."',
    ...podProblems(spec.podConfig),
    ...(buildConfig?.enabled ? buildProblems(buildConfig, settings) : []),
  ]).map((problem) => `spec.${problem}.`)
}

const sourceProblems = (field: string, { path, git }: Source): MaybeProblem[] => [
  pathProblem(`${field}.path`, path),
  ...gitSourceProblems(git).map((problem) => `${field}.git.${problem}`),
]

// Tekton replaces `$(…)` wherever it appears, and has no way to escape it.
function pathProblem(field: string, path: string | undefined): MaybeProblem {
  return (
    /^\/|(^|\/)\.\.(\/|$)|\p{Cc}|\$\(/u.test(path ?? '') &&
    `${field} must be a path from the root of the repository, with no ".." and no "$("`
  )
}

function timeoutProblem(field: string, timeout: string): MaybeProblem {
  const ms = toMs(timeout)
  return (ms < 1000 || ms > toMs(longestTimeout)) && `${field} must be from 1s to ${longestTimeout}`
}

function parameterProblems(parameters: Spec['parameters'] = {}): MaybeProblem[] {
  return [
    Buffer.byteLength(JSON.stringify(stringifyJson(parameters))) > largestParameters &&
      'parameters is larger than 64 KiB. Put large inputs on a volume, and pass their path',
    ('true' in parameters || 'false' in parameters) &&
      'parameters has the name true or false. kubectl reads y, n, on and off as those, so put such a name in quotes',
    // R allows dots. Only the runner knows the kernel's language, and checks each name again.
    ...Object.keys(parameters).map(
      (name) =>
        !/^[\p{ID_Start}_.][\p{ID_Continue}.]*$/u.test(name) &&
        `parameters has "${name}", which is not a variable's name. Use letters, digits and underscores`,
    ),
  ]
}

const resourceProblems = (field: string, resources: Spec['podConfig']['resources']): MaybeProblem[] =>
  [resources?.limits, resources?.requests]
    .flatMap((amounts) => Object.entries(amounts ?? {}))
    .map(
      ([name, amount]) =>
        !isQuantity(amount) && `${field} gives ${name} as "${amount}". Write a quantity such as 500m or 2Gi`,
    )

function podProblems({
  resources,
  env = [],
  volumes = [],
  volumeMounts = [],
}: Spec['podConfig']): MaybeProblem[] {
  return [
    ...resourceProblems('podConfig.resources', resources),
    ...env.map(
      ({ name, value }) =>
        typeof value === 'object' && value !== null && `podConfig.env gives ${name} a value that is not text`,
    ),
    ...volumes.map(
      ({ name }) =>
        name.startsWith(ownVolumePrefix) &&
        `podConfig.volumes has ${name}, but ${ownVolumePrefix} is reserved`,
    ),
    ...volumeMounts.flatMap(({ name, mountPath }) => [
      !volumes.some((volume) => volume.name === name) &&
        `podConfig.volumeMounts has ${name}, which is not in podConfig.volumes`,
      (mountPath.replace(/\/+$/, '') === workFolder || `${mountPath}/`.startsWith(`${codeFolder}/`)) &&
        `podConfig.volumeMounts has ${mountPath}, which the validator needs. Mount it elsewhere`,
    ]),
  ]
}

function buildProblems(build: BuildConfig, settings: Settings): MaybeProblem[] {
  const { registry, secret } = registryOf(build, settings)
  return present([
    pathProblem('dockerfile', build.dockerfile),
    pathProblem('requirementsFile', build.requirementsFile),
    ...(build.requirementsSources ?? []).map((path) => pathProblem('requirementsSources', path)),
    timeoutProblem('timeout', build.timeout),
    ...resourceProblems('resources', build.resources),
    !imagePattern.test(build.baseImage) && 'baseImage must be an image, such as python:3.12',
    !registry && 'strategyConfig.registry must say where the image goes, since NOTEBOOK_REGISTRY is not set',
    !registryPattern.test(registry || 'none') &&
      'strategyConfig.registry must be a host and a path, such as registry.example.com/notebooks',
    !isDnsSubdomain(secret ?? 'none') && 'strategyConfig.registrySecret must be the name of a Secret',
  ]).map((problem) => `podConfig.buildConfig.${problem}`)
}

/** Unimplemented fields that could change whether the notebook passes. A job that sets one fails. */
export function unsupportedFields({ spec }: Job): string[] {
  const { buildConfig } = spec.podConfig
  const checks = spec.validationConfig ?? {}
  const switches = ['requireExplicitExitCodes', 'checkOutputTypes'] as const
  return present([
    buildConfig?.enabled &&
      buildConfig.strategy !== 'tekton' &&
      `podConfig.buildConfig.strategy ${buildConfig.strategy} (use tekton)`,
    spec.modelValidation?.enabled && 'modelValidation',
    ...switches.map((name) => checks[name] && `validationConfig.${name}`),
    Boolean(checks.expectedOutputs?.length) && 'validationConfig.expectedOutputs (use goldenNotebook)',
  ]).map((field) => `spec.${field}`)
}

/** Fields that have no effect on this job, and are safe to ignore. */
export function ignoredFields({ spec, metadata }: Job): string[] {
  const { validationConfig: checks, comparisonConfig: rules, goldenNotebook } = spec
  const build = spec.podConfig.buildConfig?.enabled ? spec.podConfig.buildConfig : undefined
  const annotation = 'mlops.dev/comparison-strategy'
  return present([
    checks?.level && 'spec.validationConfig.level',
    checks?.detectSilentFailures && 'spec.validationConfig.detectSilentFailures',
    checks?.verifyAssertions && 'spec.validationConfig.verifyAssertions (a failed assertion always fails)',
    rules && !goldenNotebook && 'spec.comparisonConfig (there is no goldenNotebook)',
    Boolean(rules?.customTimestampPatterns.length) &&
      (rules?.strategy === 'exact' || !rules?.ignoreTimestamps) &&
      'spec.comparisonConfig.customTimestampPatterns (timestamps are compared)',
    build?.fallbackStrategy === 'auto' &&
      'spec.podConfig.buildConfig.fallbackStrategy auto (it acts as warn)',
    ...Object.keys(build?.strategyConfig ?? {})
      .filter((key) => key !== 'registry' && key !== 'registrySecret')
      .map((key) => `spec.podConfig.buildConfig.strategyConfig.${key}`),
    metadata.annotations?.[annotation] !== undefined &&
      `the annotation ${annotation} (use spec.comparisonConfig.strategy)`,
  ])
}
