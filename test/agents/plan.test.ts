import { describe, expect, test } from 'vitest'
import { attemptAt } from '../../src/agents/decide/attempt.js'
import { plan } from '../../src/agents/decide/plan.js'
import { ignoredFields } from '../../src/agents/decide/unsupported.js'
import { readSettings } from '../../src/agents/settings.js'
import { agentSpec, group, stored, workflow } from './fixtures.js'

const allowAll = { allowedSecrets: ['*'], allowedServiceAccounts: ['*'] }

function planned({ options, step = 0, attempt = 1, ...objects } = {}) {
  const { run, found } = stored({ agent: { security: allowAll }, ...objects })
  const result = plan(run, attemptAt(run, step, attempt), found, readSettings({ env: {}, ...options }))
  if (result.is !== 'ready') return result
  const pod = result.job.spec.template.spec
  return {
    ...result,
    pod,
    container: pod.containers[0],
    runJson: JSON.parse(result.configMaps[0].data['run.json']),
  }
}

const inline = (fields) => ({ implementation: { inline: { text: 'Do it.', ...fields } } })
const config = (config) => ({ runtime: { type: 'job', config } })
const defaults = (fields) => ({ defaults: { ...agentSpec.defaults, ...fields } })
const volumes = (...volumes) => ({ workload: { volumes } })
const scratch = { type: 'emptyDir', name: 'tmp', mountPath: '/tmp' }

describe('the Job', () => {
  test('gets its prompt, arguments, files and environment', () => {
    const contract = {
      requiredKeys: ['repo'],
      mappings: [
        { from: 'alias', to: 'repo' },
        { from: 'alias', to: 'base' },
      ],
    }
    const { configMaps, container, runJson, job } = planned({
      spec: {
        ...inline({ text: 'Fix {{repo}} on ${base}.', contract }),
        implementationSpecRef: { name: 'loses-to-inline' },
        parameters: { alias: 'shop', base: 'main', repo: ' ' },
        secrets: ['tokens'],
        goal: { objective: 'Green tests' },
      },
      agent: { security: allowAll, config: { model: 'small' }, env: [{ name: 'MODE', value: 'agent' }] },
      provider: {
        argsTemplate: [
          '{{agentRun.namespace}}/{{agentRun.name}}',
          '{{agent.config.model}}',
          '{{inputs.repo}}',
        ],
        envTemplate: { MODE: 'provider', TASK: '{{prompt}}' },
        secretEnv: [{ name: 'KEY', secretName: 'api', key: 'k', optional: true }],
        inputFiles: [{ path: '/etc/task', content: '{{implementation.text}}' }],
        outputArtifacts: [{ name: 'log', key: '{{agentRun.uid}}/log' }],
        adapter: { type: 'exec' },
      },
    })
    expect(runJson).toMatchObject({
      provider: 'shell',
      agentRun: { name: 'one', namespace: 'team', uid: 'u1' },
      prompt: 'Fix shop on main.',
      systemPrompt: 'Be brief.',
      parameters: { repo: 'shop', base: 'main' },
      artifacts: [{ name: 'log', key: 'u1/log' }],
      goal: { objective: 'Green tests' },
    })
    expect(JSON.parse(configMaps[0].data['agent-runner.json']).adapter).toEqual({ type: 'exec' })
    expect(configMaps[1]).toMatchObject({
      metadata: { name: 'one-inputs' },
      data: { 'input-0': 'Fix {{repo}} on ${base}.' },
    })
    expect(container).toMatchObject({
      command: ['/bin/sh', '-c', expect.any(String), 'sh', '/bin/sh'],
      args: ['team/one', 'small', 'shop'],
      envFrom: [{ secretRef: { name: 'tokens' } }],
    })
    expect(container.env).toEqual([
      { name: 'AGENT_RUN_SPEC', value: '/workspace/run.json' },
      { name: 'AGENT_RUNNER_SPEC_PATH', value: '/workspace/agent-runner.json' },
      { name: 'AGENT_PROVIDER', value: 'shell' },
      { name: 'KEY', valueFrom: { secretKeyRef: { name: 'api', key: 'k', optional: true } } },
      { name: 'MODE', value: 'agent' },
      { name: 'TASK', value: 'Fix shop on main.' },
    ])
    expect(job.spec.backoffLimit).toBe(0)
    expect(job.spec.template.spec.activeDeadlineSeconds).toBeUndefined()
  })

  test('falls back on the summary', () => {
    expect(planned({ spec: inline({ text: ' ', summary: 'Short.' }) }).runJson.prompt).toBe('Short.')
  })

  test('takes image, account and each resource from the nearest place that gives one', () => {
    const requests = (requests) => ({ resources: { requests } })
    const options = {
      image: 'controller',
      serviceAccount: 'controller',
      ...requests({ a: 1, b: 1, c: 1, d: 1 }),
    }
    const provider = {
      workload: { image: 'provider', serviceAccountName: 'provider', ...requests({ b: 2, c: 2, d: 2 }) },
    }
    const spec = {
      ...config({ serviceAccountName: 'run', ...requests({ c: 3, d: 3 }) }),
      workload: { image: 'run', ...requests({ d: 0.5 }) },
    }
    const all = [
      { options, provider: { workload: {} } },
      { options, provider },
      { options, provider, spec },
    ].map(planned)
    expect(all.map(({ pod, container }) => `${container.image} ${pod.serviceAccountName}`)).toEqual([
      'controller controller',
      'provider provider',
      'run run',
    ])
    expect(all[2].container.resources.requests).toEqual({ a: '1', b: '2', c: '3', d: '0.5' })
  })

  test("runs a program as it is, with the image's own /workspace, unless a shell is known", () => {
    const { container, pod } = planned({ provider: { binary: '/agent' } })
    expect([container.command, pod.initContainers]).toEqual([['/agent'], []])
    expect(container.volumeMounts.map(({ mountPath }) => mountPath)).not.toContain('/workspace')
    const supervised = planned({ provider: { binary: '/agent', shell: '/bin/bash' } }).container.command
    expect([supervised[0], supervised.at(-1)]).toEqual(['/bin/bash', '/agent'])
    expect(planned({ provider: { shell: '' } }).container.command).toEqual(['/bin/sh'])
  })

  test('may be privileged if its Agent allows that', () => {
    const securityContext = { privileged: true }
    const { container } = planned({
      agent: { security: { allowPrivileged: true } },
      spec: config({ securityContext }),
    })
    expect(container.securityContext).toEqual(securityContext)
  })

  test('leaves the user who clones, and the group of its claim, to the cluster if it is told to', () => {
    const spec = { workspace: { git: { url: 'https://h/r', ref: 'a' }, storage: { size: '1Gi' } } }
    const idsWith = (gitRunAsUser) => {
      const { pod } = planned({ spec, options: { gitRunAsUser } })
      return [pod.initContainers[0].securityContext.runAsUser, pod.securityContext?.fsGroup]
    }
    expect([idsWith(7), idsWith('auto')]).toEqual([
      [7, 7],
      [undefined, undefined],
    ])
  })

  test('gets the scheduling settings and volumes', () => {
    const same = {
      nodeSelector: { gpu: 'yes' },
      tolerations: [{ key: 'gpu' }],
      affinity: { nodeAffinity: {} },
      topologySpreadConstraints: [{ maxSkew: 1 }],
      priorityClassName: 'low',
      schedulerName: 'batch',
      terminationGracePeriodSeconds: 120,
    }
    const { pod, container } = planned({
      spec: {
        ...config({ ...same, podSecurityContext: { runAsUser: 7 }, imagePullSecrets: ['a', { name: 'b' }] }),
        ...volumes(
          { ...scratch, medium: 'Memory', sizeLimit: '1Mi' },
          { type: 'pvc', name: 'work', mountPath: '/work', claimName: 'claim', readOnly: true },
          { type: 'secret', name: 'keys', mountPath: '/keys', secretName: 'ssh' },
        ),
      },
    })
    expect(pod).toMatchObject({
      ...same,
      securityContext: { runAsUser: 7 },
      imagePullSecrets: [{ name: 'a' }, { name: 'b' }],
    })
    expect(pod.volumes.slice(-3)).toEqual([
      { name: 'tmp', emptyDir: { medium: 'Memory', sizeLimit: '1Mi' } },
      { name: 'work', persistentVolumeClaim: { claimName: 'claim', readOnly: true } },
      { name: 'keys', secret: { secretName: 'ssh' } },
    ])
    expect(container.volumeMounts).toContainEqual({ name: 'work', mountPath: '/work', readOnly: true })
  })

  test('has no emptyDir that it did not ask for, which would stop a plain drain', () => {
    for (const spec of [{}, { workspace: { storage: { size: '1Gi' } } }])
      expect(planned({ spec }).pod.volumes.filter(({ emptyDir }) => emptyDir)).toEqual([])
  })

  test("follows the Agent's timeout and retry limit, where the run is silent", () => {
    const agent = defaults({ timeoutSeconds: 60, retryLimit: 2 })
    const limits = (spec) =>
      (({ spec }) => [spec.template.spec.activeDeadlineSeconds, spec.backoffLimit])(
        planned({ agent, spec }).job,
      )
    expect(limits({})).toEqual([60, 2])
    expect(limits(config({ backoffLimit: 0 }))).toEqual([60, 0])
    expect(limits(workflow({ name: 'a' }))).toEqual([60, 0])
    expect(limits(workflow({ name: 'a', timeoutSeconds: 0 }))).toEqual([undefined, 0])
  })

  test("of a step overlays the run's parameters, and replaces its workload and implementation", () => {
    const second = {
      name: 'Second step',
      parameters: { b: 'step' },
      workload: {},
      implementationSpecRef: { name: 'own' },
    }
    const { job, configMaps, runJson, container } = planned({
      spec: {
        ...workflow({ name: 'first' }, second),
        parameters: { a: 'run', b: 'run' },
        workload: { image: 'run' },
      },
      implementations: { own: { text: '{{a}} {{b}}' } },
      step: 1,
      attempt: 3,
    })
    expect([runJson.prompt, container.image]).toEqual(['run step', 'localhost/busybox:1'])
    expect([job, ...configMaps].map(({ metadata }) => metadata.name)).toEqual([
      'one-step-2-attempt-3',
      'one-spec-step-2-attempt-3',
    ])
    for (const { metadata } of [job, job.spec.template, ...configMaps]) {
      expect(metadata.labels).toEqual({
        [`${group}/agent-run`]: 'one',
        [`${group}/agent`]: 'helper',
        [`${group}/provider`]: 'shell',
        [`${group}/implementation`]: 'own',
        [`${group}/step`]: expect.stringMatching(/^Second-step-/),
        [`${group}/step-index`]: '2',
      })
    }
  })
})

const security = {
  allowedSecrets: ['ok'],
  allowedServiceAccounts: ['default'],
  allowedImplementationSourceProviders: ['git'],
}
const guarded = (objects) => ({ agent: { security }, ...objects })
const ref = { name: 'x' }
const git = { url: 'https://h/r', ref: 'a' }
const huge = { ...inline({ text: '${a}'.repeat(100) }), parameters: { a: 'x'.repeat(2000) } }

test.each([
  ['MissingBinary', 'spec.binary', { provider: { binary: '' } }],
  ['MissingText', 'text', { spec: inline({ text: '' }) }],
  ['InvalidContract', 'requiredKeys', { spec: inline({ contract: { requiredKeys: [' '] } }) }],
  ['MissingSystemPromptConfiguration', 'defaults.systemPrompt', { agent: { defaults: {} } }],
  ['MissingWorkloadImage', 'spec.workload.image', { provider: { workload: {} } }],
  [
    'MissingRequiredMetadata',
    'constructor in spec.parameters',
    { spec: inline({ contract: { requiredKeys: ['constructor'] } }) },
  ],
  [
    'ParameterValueTooLarge',
    'steps[1].parameters.a',
    { spec: workflow({ name: 'a' }, { name: 'b', parameters: { a: 'é'.repeat(1025) } }) },
  ],
  [
    'InvalidQuantity',
    'spec.workload.resources.limits.memory',
    { spec: { workload: { resources: { limits: { memory: '1GB' } } } } },
  ],
  [
    'InvalidQuantity',
    'config.resources.requests.cpu',
    { spec: config({ resources: { requests: { cpu: -1 } } }) },
  ],
  ['InvalidQuantity', 'volumes[0].sizeLimit', { spec: volumes({ ...scratch, sizeLimit: 'big' }) }],
  [
    'InvalidField',
    'git.url holds a password',
    { spec: { workspace: { git: { url: 'https://me:pw@h/r', ref: 'a' } } } },
  ],
  ['InvalidField', 'git.push is "a b"', { spec: { workspace: { git: { ...git, push: 'a b' } } } }],
  [
    'InvalidField',
    'Use spec.workspace.storage',
    {
      spec: {
        workspace: { git: { ...git, push: 'a' } },
        ...volumes({ ...scratch, mountPath: '/workspace/' }),
      },
    },
  ],
  [
    'InvalidField',
    'git.author',
    { spec: { workspace: { git: { ...git, author: { name: 'A', email: '<a@b>' } } } } },
  ],
  ['InvalidQuantity', 'storage.size', { spec: { workspace: { storage: { size: '1GB' } } } }],
  ['InvalidField', 'job-name', { spec: config({ podLabels: { 'job-name': 'other' } }) }],
  [
    'PrivilegeNotAllowed',
    'allowPrivileged',
    { spec: config({ securityContext: { capabilities: { add: ['NET_ADMIN'] } } }) },
  ],
  ['InvalidField', 'imagePullSecrets', { spec: config({ imagePullSecrets: [7] }) }],
  ['InvalidField', '/tmp is used twice', { spec: volumes(scratch, { ...scratch, name: 'other' }) }],
  [
    'InvalidField',
    'NUL',
    { spec: { parameters: { a: '\0' } }, provider: { envTemplate: { A: '{{parameters.a}}' } } },
  ],
  ['InputTooLarge', 'argsTemplate', { spec: huge, provider: { argsTemplate: ['{{prompt}}'] } }],
  [
    'InputTooLarge',
    'inputFiles',
    { spec: huge, provider: { inputFiles: [{ path: '/a', content: '{{prompt}}'.repeat(6) }] } },
  ],
  ['InputTooLarge', "implementation's text", { spec: { ...huge, ...inline({ text: '${a}'.repeat(600) }) } }],
  [
    'SourceProviderNotAllowed',
    'source.provider',
    guarded({ spec: inline({ source: { provider: 'mail' } }) }),
  ],
  ['UnsupportedRuntime', 'spec.runtime.type', { spec: { runtime: { type: 'custom' } } }],
  ['UnsupportedLoop', 'steps[1].loop', { spec: workflow({ name: 'a' }, { name: 'b', loop: {} }) }],
  ['UnsupportedMemory', "Agent's spec.memoryRef", { agent: { memoryRef: ref } }],
  ['UnsupportedVersionControl', 'spec.vcsRef', { spec: { vcsRef: ref } }],
  ['UnsupportedVersionControl', 'spec.vcsPolicy', { spec: { vcsPolicy: { required: true } } }],
  ['UnsupportedVersionControl', "implementation's vcsRef", { spec: inline({ vcsRef: ref }) }],
])('%s names %s', (reason, field, objects) => {
  const condition = reason.startsWith('Unsupported') ? 'Unsupported' : 'InvalidSpec'
  expect(planned(objects)).toMatchObject({
    is: 'refused',
    condition,
    reason,
    message: expect.stringContaining(field),
  })
})

test('what the allow-lists name is allowed', () => {
  const spec = { secrets: ['ok'], ...inline({ source: { provider: 'git' } }), ...volumes(scratch) }
  expect(planned(guarded({ spec })).is).toBe('ready')
})

test("the first step waits for a later step's ImplementationSpec", () => {
  const spec = workflow({ name: 'a' }, { name: 'b', implementationSpecRef: { name: 'later' } })
  expect(planned({ spec })).toMatchObject({ is: 'waiting', message: 'Waiting for ImplementationSpec later' })
})

test('a run that can do without a field goes on, and the field is named', () => {
  const objects = {
    spec: {
      ...config({ logRetentionSeconds: 1 }),
      workflow: { steps: [] },
      vcsRef: ref,
      vcsPolicy: { required: false },
    },
    provider: { health: {} },
  }
  const { run, found } = stored(objects)
  expect(planned(objects).is).toBe('ready')
  expect(ignoredFields(run, found)).toEqual([
    'spec.runtime.config.logRetentionSeconds',
    'spec.workflow',
    'spec.vcsPolicy',
    "The AgentProvider's spec.health",
    'spec.vcsRef',
  ])
})
