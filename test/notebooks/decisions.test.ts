import { ApiError, classifyError } from 'evenkeel'
import { createNotebookControllers } from 'evenkeel/notebooks'
import { UsageError } from 'evenkeel/observe'
import { describe, expect, test } from 'vitest'
import { buildProgress } from '../../src/notebooks/decide/build-progress.js'
import { pipelineRun } from '../../src/notebooks/manifests/pipeline-run.js'
import { isOver, podProgress } from '../../src/notebooks/decide/pod-progress.js'
import { ignoredFields, problemsOf, unsupportedFields } from '../../src/notebooks/decide/spec-checks.js'
import { readSettings } from '../../src/notebooks/settings.js'
import { spec } from '../../src/notebooks/resources/spec.js'
import { validationPod } from '../../src/notebooks/manifests/validation-pod.js'
import { job } from './support/documents.js'
import { commit, digest, passes, reported } from './support/scripted.js'

const settings = readSettings({ env: {}, registry: 'registry.test/team', registrySecret: 'push' })
const stored = (fields = {}, status = {}) => ({
  metadata: { name: 'a', namespace: 'ns', uid: 'uid' },
  spec: spec.parse(job('a', fields).spec),
  status: { attempt: { number: 1 }, ...status },
})
const source = (git: object, path = 'a.ipynb') => ({
  path,
  git: { url: 'https://host/r', ref: 'main', ...git },
})
const building = (config = {}) => ({ podConfig: { buildConfig: { enabled: true, ...config } } })

describe('classifyError', () => {
  const classesOf = (...errors: [number, string][]) =>
    new Set(errors.map(([code, reason]) => classifyError(new ApiError({ code, reason, message: reason }))))

  test('conflict errors are Transient', () => {
    expect(classesOf([409, 'Conflict'])).toEqual(new Set(['Transient']))
  })
  test('timeout errors are Transient', () => {
    expect(classesOf([500, 'ServerTimeout'], [504, 'Timeout'], [503, 'ServiceUnavailable'])).toEqual(
      new Set(['Transient']),
    )
  })
  test('terminal errors are Terminal', () => {
    expect(classesOf([422, 'Invalid'], [400, 'BadRequest'], [403, 'Forbidden'])).toEqual(
      new Set(['Terminal']),
    )
  })
  test('other errors are Retriable, and no error has no class', () => {
    expect(classesOf([500, 'InternalError'], [404, 'NotFound'], [409, 'AlreadyExists'])).toEqual(
      new Set(['Retriable']),
    )
    expect([classifyError(new Error('?')), classifyError(undefined)]).toEqual(['Retriable', undefined])
  })
})

describe('settings', () => {
  test('an option wins over its variable, and an empty variable means the default', () => {
    const env = { GIT_INIT_IMAGE: 'from/env', NOTEBOOK_BUILD_IMAGE: 'from/env', NOTEBOOK_RUN_AS_USER: '' }
    expect(readSettings({ env, gitImage: 'given' })).toMatchObject({
      gitImage: 'given',
      buildImage: 'from/env',
      runAsUser: 1000,
    })
  })

  test.each([
    [{ env: { NOTEBOOK_REGISTRY: 'https://host' } }, 'NOTEBOOK_REGISTRY is "https://host"'],
    [{ env: { NOTEBOOK_BUILD_PRIVILEGED: 'yes' } }, 'true or false'],
    [{ env: { NOTEBOOK_REGISTRY_SECRET: 'push' } }, 'NOTEBOOK_REGISTRY is not'],
    [{ env: {}, runAsUser: 0 }, 'runAsUser is "0"'],
    [{ env: {}, regsitry: 'x' }, 'no option "regsitry"'],
  ])('%j is refused', (options, cause) => {
    expect(() => createNotebookControllers(options)).toThrow(UsageError)
    expect(() => createNotebookControllers(options)).toThrow(cause)
  })
})

describe('screening', () => {
  test.each([
    [{ notebook: source({}, '../a.ipynb') }, 'spec.notebook.path'],
    [{ notebook: source({}, '/etc/a.ipynb') }, 'spec.notebook.path'],
    [{ goldenNotebook: source({}, 'x/../../a.ipynb') }, 'spec.goldenNotebook.path'],
    [{ notebook: source({}, '$(params.x).ipynb') }, 'spec.notebook.path'],
    [{ notebook: source({ ref: '--upload-pack=x' }) }, 'git.ref'],
    [{ notebook: source({ ref: 'a:b' }) }, 'git.ref'],
    [{ notebook: source({ ref: 'a b' }) }, 'git.ref'],
    [{ notebook: source({ url: 'https://host/a b' }) }, 'git.url'],
    [{ notebook: source({ url: 'ssh://-oOption/r', credentialsSecret: 's' }) }, 'starts with a dash'],
    [{ notebook: source({ url: 'git@host:r' }) }, 'needed for SSH'],
    [
      { notebook: source({ url: 'https://me:hunter2@host/r' }) },
      'holds a password. Move it to credentialsSecret.',
    ],
    [{ timeout: '0s' }, 'spec.timeout'],
    [{ validationConfig: { cellTimeout: '0s' } }, 'cellTimeout'],
    [{ parameters: { 'a; import os': 1 } }, 'not a variable'],
    [{ parameters: { false: 3 } }, 'in quotes'],
    [{ parameters: { text: 'x'.repeat(70_000) } }, 'larger than 64 KiB'],
    [{ output: { claimName: 'c', path: '../a.ipynb' } }, 'output.path'],
    [building({ resources: { limits: { cpu: 'two' } } }), 'buildConfig.resources gives cpu'],
    [{ podConfig: { resources: { limits: { memory: '2GB' } } } }, 'memory as "2GB"'],
    [{ podConfig: { env: [{ name: 'A', value: {} }] } }, 'not text'],
    [{ podConfig: { volumeMounts: [{ name: 'v', mountPath: '/v' }] } }, 'not in podConfig.volumes'],
    [{ podConfig: { volumes: [{ name: 'evenkeel-work', emptyDir: {} }] } }, 'reserved'],
    [
      {
        podConfig: {
          volumes: [{ name: 'v', emptyDir: {} }],
          volumeMounts: [{ name: 'v', mountPath: '/workspace/' }],
        },
      },
      'Mount it elsewhere',
    ],
    [building({ dockerfile: '../Dockerfile' }), 'buildConfig.dockerfile'],
    [building({ baseImage: 'a\nRUN b' }), 'baseImage'],
    [building({ strategyConfig: { registry: 'a b' } }), 'strategyConfig.registry'],
  ])('refuses %j', (fields, cause) => {
    expect(problemsOf(stored(fields), settings)).toEqual([expect.stringContaining(cause)])
  })

  test('a build needs a registry from somewhere', () => {
    const none = readSettings({ env: {} })
    expect(problemsOf(stored(building()), none)).toEqual([expect.stringContaining('NOTEBOOK_REGISTRY')])
    expect(problemsOf(stored(building({ strategyConfig: { registry: 'host:5000/a' } })), none)).toEqual([])
  })

  test('names what is not acted on, and only when it is asked for', () => {
    const asking = stored({
      ...building({ strategy: 's2i', fallbackStrategy: 'auto', strategyConfig: { cache: 'on' } }),
      validationConfig: {
        failOnStderr: true,
        checkOutputTypes: true,
        requireExplicitExitCodes: false,
        level: 'staging',
        expectedOutputs: [{ cell: 1 }],
      },
      comparisonConfig: {},
    })
    expect(unsupportedFields(asking).join()).toMatch(
      /^[^,]*s2i[^,]*,[^,]*checkOutputTypes,[^,]*expectedOutputs[^,]*$/,
    )
    expect(ignoredFields(asking).join()).toMatch(/level.*comparisonConfig.*fallbackStrategy.*cache/)
    const plain = stored({
      ...building({ enabled: false, strategy: 's2i' }),
      modelValidation: { enabled: false },
    })
    expect([unsupportedFields(plain), ignoredFields(plain)]).toEqual([[], []])
  })
})

describe('children', () => {
  test("git's credentials are mounted in the clones alone", () => {
    const [notebook, goldenNotebook] = ['one', 'two'].map((credentialsSecret) =>
      source({ credentialsSecret }),
    )
    const { initContainers, containers, volumes } = validationPod(
      stored({ notebook, goldenNotebook }),
      settings,
    ).spec
    const secretsOf = ({ volumeMounts }) =>
      volumeMounts.flatMap(({ name }) => volumes.find((each) => each.name === name).secret?.secretName ?? [])
    expect([...initContainers, ...containers].map(secretsOf)).toEqual([['one'], ['two'], []])
  })

  test('the pod gets the scheduling, resources and user that were asked for', () => {
    const placement = {
      nodeSelector: { disk: 'ssd' },
      tolerations: [{ key: 'gpu', operator: 'Exists' }],
      affinity: { nodeAffinity: {} },
      serviceAccountName: 'runner',
    }
    const podConfig = { ...placement, resources: { limits: { cpu: 2 } }, securityContext: { fsGroup: 100 } }
    expect(validationPod(stored({ podConfig, timeout: '1.5m' }), settings).spec).toMatchObject({
      ...placement,
      activeDeadlineSeconds: 90,
      securityContext: { runAsUser: 1000, fsGroup: 100 },
      containers: [{ resources: { limits: { cpu: '2' } }, securityContext: { runAsNonRoot: true } }],
    })
    expect(JSON.stringify(validationPod(stored(), { ...settings, runAsUser: 'auto' }))).not.toContain(
      'runAsUser',
    )
  })

  test('a variable whose value is null has no value', () => {
    const blank = stored({ podConfig: { env: [{ name: 'A', value: null }] } })
    expect(problemsOf(blank, settings)).toEqual([])
    expect(validationPod(blank, settings).spec.containers[0].env).toContainEqual({ name: 'A' })
  })

  test('a built job runs the built commit in the built image, which it may pull', () => {
    const buildStatus = { commit, imageReference: `image@${digest}` }
    expect(validationPod(stored(building(), { buildStatus }), settings).spec).toMatchObject({
      imagePullSecrets: [{ name: 'push' }],
      initContainers: [{ args: expect.arrayContaining([commit]) }],
      containers: [{ image: `image@${digest}` }],
    })
  })

  test("a parameter's name may have dots, as in R", () => {
    expect(problemsOf(stored({ parameters: { 'n.iter': 1 } }), settings)).toEqual([])
  })

  test('a claim that the job also mounts itself is one volume', () => {
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'c' } }]
    const { spec } = validationPod(stored({ output: { claimName: 'c' }, podConfig: { volumes } }), settings)
    expect(spec.volumes.filter((volume) => volume.persistentVolumeClaim)).toMatchObject(volumes)
    expect(spec.containers[0].volumeMounts).toContainEqual({ name: 'data', mountPath: '/evenkeel-output' })
  })

  test("a build has its own resources, or else the notebook's without its GPU", () => {
    const resources = { limits: { cpu: '250m', memory: '2Gi', 'example.com/gpu': 1 } }
    const limitsOf = (config) => {
      const built = stored({ podConfig: { resources, buildConfig: { enabled: true, ...config } } })
      const { pipelineSpec } = pipelineRun(built, built.spec.podConfig.buildConfig, settings).spec
      return pipelineSpec.tasks[0].taskSpec.steps.map(({ computeResources }) => computeResources.limits)
    }
    const small = { cpu: '250m', memory: '512Mi' }
    expect(limitsOf({})).toEqual([small, small, small, { cpu: '250m', memory: '2Gi' }, small])
    expect(limitsOf({ resources: {} })).toEqual([{}, {}, {}, {}, {}])
  })

  const taskOf = (config, overrides = {}) => {
    const built = stored({ ...building(config), notebook: source({}, 'x/y/a.ipynb') })
    const run = pipelineRun(built, built.spec.podConfig.buildConfig, { ...settings, ...overrides })
    return run.spec.pipelineSpec.tasks[0].taskSpec
  }

  test('requirements are sought in the given places, then the usual ones', () => {
    const candidates = (config) => taskOf(config).steps[1].args.slice(2)
    const requirementsSources = ['mine.txt']
    expect(candidates({ requirementsSources })).toEqual([
      'mine.txt',
      'x/y/requirements.txt',
      'notebooks/requirements.txt',
      'requirements.txt',
    ])
    expect(candidates({ requirementsSources, autoGenerateRequirements: false })).toEqual(['mine.txt'])
  })

  test('the step that runs RUN lines can write to nothing that a step with credentials can', () => {
    const [, , pull, build, push] = taskOf({}).steps
    const writable = ({ volumeMounts }) =>
      volumeMounts.filter(({ readOnly }) => !readOnly).map(({ name }) => name)
    expect([pull, build, push].map(writable)).toEqual([
      ['evenkeel-images'],
      ['evenkeel-work', 'evenkeel-storage'],
      ['evenkeel-images'],
    ])
    expect(JSON.stringify(build)).not.toMatch(/evenkeel-registry|AUTH/)
  })

  test("another registry does not get the operator's secret, and privilege is the operator's choice", () => {
    const secrets = (config) => taskOf(config).volumes.flatMap(({ secret }) => secret?.secretName ?? [])
    expect(secrets({})).toEqual(['push'])
    expect(secrets({ strategyConfig: { registry: 'other.test' } })).toEqual([])
    expect(secrets({ strategyConfig: { registry: 'other.test', registrySecret: 'own' } })).toEqual(['own'])
    for (const buildPrivileged of [true, false])
      expect(taskOf({}, { buildPrivileged }).steps[3].securityContext.privileged).toBe(buildPrivileged)
  })
})

describe('a pod', () => {
  const ran = ({ log = '', ...terminated }, status = {}) => [
    { phase: 'Failed', containerStatuses: [{ name: 'validator', state: { terminated } }], ...status },
    log,
  ]
  const stuck = (reason, message) => [
    { phase: 'Pending', containerStatuses: [{ name: 'validator', state: { waiting: { reason, message } } }] },
  ]
  const cloned = (message, name = 'git-clone') => [
    { initContainerStatuses: [{ name, state: { terminated: { exitCode: 1, message } } }] },
  ]
  const failed = (reason) => reported({ outcome: 'failed', reason, message: '' }, 1)
  const preempted = { conditions: [{ type: 'DisruptionTarget', status: 'True' }] }

  test.each([
    ['that passed', ran(passes), 'passed'],
    ['whose cell raised', ran(failed('CellFailed')), 'failed'],
    [
      'with a pass after its report',
      ran({ ...failed('CellFailed'), log: failed('CellFailed').log + passes.log }),
      'failed',
    ],
    ['with a pass but a bad exit code', ran({ ...passes, exitCode: 1 }), 'lost'],
    ['with a pass but no receipt', ran({ ...passes, message: undefined }), 'lost'],
    ['with a report of another shape', ran(reported({ outcome: 'passed' }, 0)), 'lost'],
    ['out of memory', ran({ ...failed('KernelDied'), reason: 'OOMKilled' }), 'lost'],
    ['whose kernel died as it was preempted', ran(failed('KernelDied'), preempted), 'lost'],
    ['interrupted, before it says why', ran(failed('Interrupted'), { phase: 'Running' }), 'waiting'],
    ['interrupted for no known reason', ran(failed('Interrupted')), 'lost'],
    ['killed at its deadline', ran({ exitCode: 137 }, { reason: 'DeadlineExceeded' }), 'failed'],
    ['refused by its node', [{ phase: 'Failed', reason: 'OutOfcpu' }], 'lost'],
    ['whose clone lost the network', cloned('fatal: early EOF'), 'lost'],
    ['whose repository is missing', cloned('ERROR: Repository not found.'), 'failed'],
    ['whose sidecar has crashed', cloned('', 'mesh-proxy'), 'waiting'],
    [
      'without Python, as runc says it',
      stuck('CreateContainerError', 'exec: "python3": executable file not found in $PATH'),
      'failed',
    ],
    [
      'without Python, as crun says it',
      stuck('CreateContainerError', 'executable file `python3` not found in $PATH'),
      'failed',
    ],
    [
      'whose container cannot be made just now',
      stuck('CreateContainerError', 'context deadline exceeded'),
      'waiting',
    ],
    ['under a pull limit', stuck('ErrImagePull', '429 toomanyrequests'), 'waiting'],
    ['whose image is missing', stuck('ErrImagePull', 'image: not found'), 'lost'],
    ['with a bad image name', stuck('InvalidImageName', 'invalid reference format'), 'failed'],
    ['with no node', [{ conditions: [{ type: 'PodScheduled', status: 'False' }] }], 'waiting'],
  ])('%s', (_, [status, log = ''], state) => {
    expect(podProgress('p', { metadata: {}, status }, log, '1m').state).toBe(state)
  })

  test('that is gone is lost', () => {
    expect(podProgress('p', undefined, '', '1m').state).toBe('lost')
  })

  test('is over before its phase says so, and is then kept for its log', () => {
    const pods = [ran(passes, { phase: 'Running' }), cloned('x'), stuck('PodInitializing', '')]
    expect(pods.map(([status]) => isOver({ status }))).toEqual([true, true, false])
  })
})

describe('a build', () => {
  const run = (status, reason, rest = {}) => ({
    metadata: {},
    status: { conditions: [{ type: 'Succeeded', status, reason, message: 'because' }], ...rest },
  })
  const task = (
    reason,
    log = '',
    name = 'build',
    exitCode = 1,
    { metadata = {}, containerID = 'one' } = {},
  ) => ({
    log,
    task: run('False', reason, {
      steps: log ? [{ name, container: name, terminated: { exitCode, containerID: 'one' } }] : [],
    }),
    pod: {
      metadata,
      status: { containerStatuses: [{ name, state: { terminated: { exitCode, containerID } } }] },
    },
  })
  const refused = (reason, message) => ({
    task: { status: { conditions: [{ type: 'Succeeded', status: 'False', reason, message }] } },
  })
  const failed = run('False', 'Failed')

  test.each([
    ['winding down', run('Unknown', 'Cancelled'), task('TaskRunCancelled'), 'unchanged'],
    ['with no TaskRun yet', run('Unknown', 'Running'), {}, 'queued'],
    ['done with no results', run('True', 'Completed'), {}, 'failed'],
    ['cancelled', run('False', 'Cancelled'), {}, 'failed'],
    ['out of time', run('False', 'PipelineRunTimeout'), {}, 'timedOut'],
    ['refused for a reason yet unknown', run('False', 'SomethingNew'), {}, 'failed'],
    ['whose task is out of time', failed, task('TaskRunTimeout'), 'timedOut'],
    ['evicted', failed, task('PodEvicted'), 'lost'],
    ['whose pod vanished', failed, task('Failed'), 'lost'],
    ['whose pod was not admitted', failed, task('PodAdmissionFailed'), 'failed'],
    ['killed', failed, task('Failed', 'STEP 3', 'build', 137), 'lost'],
    [
      'with a bad requirement',
      failed,
      task('StepFailed', 'No matching distribution found for nope'),
      'failed',
    ],
    ['whose push lost the network', failed, task('StepFailed', 'dial tcp: connection refused'), 'lost'],
    ['whose clone lost the network', failed, task('StepFailed', 'fatal: early EOF', 'fetch'), 'lost'],
    ['whose step exited with 255', failed, task('Failed', 'x', 'build', 255), 'failed'],
    [
      'whose pod is going',
      failed,
      task('Failed', 'x', 'build', 255, { metadata: { deletionTimestamp: 't' } }),
      'lost',
    ],
    ['whose pod has gone', failed, { ...task('Failed', 'x', 'build', 255), pod: undefined }, 'lost'],
    ['whose pod was made again', failed, task('Failed', 'x', 'build', 255, { containerID: 'two' }), 'lost'],
    ['under a pull limit', failed, refused('TaskRunImagePullFailed', '429 toomanyrequests'), 'blocked'],
    ['whose image is missing', failed, refused('TaskRunImagePullFailed', 'manifest unknown'), 'lost'],
    [
      'behind a webhook that is down',
      failed,
      refused('PodCreationFailed', 'failed calling webhook "mesh"'),
      'blocked',
    ],
    ['deleted', undefined, {}, 'lost'],
  ])('%s', (_, pipeline, evidence, expected) => {
    expect(Object.values(buildProgress('b', pipeline, evidence, 'repo'))).toContain(expected)
  })
})
