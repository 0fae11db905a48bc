// A scenario for each example and for the two systems. `ends` is how its objects stand before their deletion.
import { defineResource } from 'evenkeel'
import { AgentRun, createAgentControllers } from 'evenkeel/agents'
import { ConfigMap, Deployment, Job, Namespace, Pod } from 'evenkeel/kinds'
import { createNotebookControllers, NotebookValidationJob } from 'evenkeel/notebooks'
import { Backup } from '../../../examples/backup/controller.js'
import { Volume } from '../../../examples/volume/controller.js'
import { fakeCloud } from '../../../examples/volume/cloud.js'
import { Greeting } from '../../../examples/greeting/controller.js'
import { Tenant } from '../../../examples/tenant/controller.js'
import { Cache } from '../../../examples/versions/controller.js'
import { memoryDns } from '../../../examples/webapp/dns.js'
import { WebApp } from '../../../examples/webapp/web-app.js'
import { agentSpec, group, providerSpec, runSpec, workflow } from '../../agents/fixtures.js'
import { job } from '../../notebooks/support/documents.js'
import { commit, digest, passes } from '../../notebooks/support/scripted.js'

const example = (name, sample) => ({
  controllers: `examples/${name}/controller.ts`,
  apply: [`examples/${name}/${sample}.yaml`],
})

const setFinalizer =
  (isSet) =>
  async ({ client }) => {
    const { finalizers, resourceVersion } = (await client.get(Greeting, 'hello')).metadata
    const rest = finalizers.filter((each) => each !== 'other.example.com/hold')
    const metadata = { resourceVersion, finalizers: isSet ? ['other.example.com/hold', ...rest] : rest }
    await client.patch(Greeting, 'hello', { metadata })
  }

export const examples = {
  greeting: {
    ...example('greeting', 'greetings'),
    steps: {
      async 'reword it, and add a finalizer'(run) {
        await setFinalizer(true)(run)
        await run.client.patch(Greeting, 'hello', { spec: { message: 'Good day' } })
      },
      'remove that finalizer': setFinalizer(false),
    },
    // Nobody would remove the other finalizer.
    skip: ['delete', 'crash-and-delete', 'delete-while-down'],
    ends: ['Greeting hello: Ready'],
  },

  volume: {
    apply: ['examples/volume/volume.yaml'],
    setup() {
      const cloud = fakeCloud()
      return { cloud, state: () => cloud.disks }
    },
    controllers: async ({ load, fakes }) =>
      (await load('examples/volume/controller.ts')).volumeController(fakes.cloud),
    steps: { grow: ({ client }) => client.patch(Volume, 'photos', { spec: { gigabytes: 80 } }) },
    invariants: { 'one disk at most': ({ fakes }) => fakes.cloud.disks.size <= 1 },
    ends: ['Volume photos: Ready'],
  },

  backup: {
    ...example('backup', 'backup'),
    steps: { 'delete the Job': ({ client }) => client.delete(Job, 'nightly') },
    invariants: {
      'it has not failed': async ({ client }) =>
        [undefined, 'Complete'].includes((await client.get(Backup, 'nightly'))?.status.outcome),
    },
    ends: ['Backup nightly: Ready'],
  },

  reloader: {
    ...example('reloader', 'web'),
    steps: {
      'scale up': ({ client }) => client.patch(Deployment, 'web', { spec: { replicas: 1 } }),
      recolour: ({ client }) => client.patch(ConfigMap, 'web-settings', { data: { colour: 'red' } }),
    },
    ends: ['Deployment web: Ready'],
  },

  tenant: {
    ...example('tenant', 'tenant'),
    steps: {
      shrink: ({ client }) => client.patch(Tenant, 'shop', { spec: { environments: ['live'] } }),
      async 'staging is gone'({ client }) {
        if (await client.get(Namespace, 'shop-staging')) throw new Error('It is still there')
      },
    },
    ends: ['Tenant shop: Ready'],
  },

  'versions and sidecar': {
    controllers: ['examples/versions/controller.ts', 'examples/sidecar/admission.ts'],
    apply: ['examples/versions/caches.yaml', 'examples/sidecar/pod.yaml'],
    steps: {
      async 'grow one'({ client }) {
        const { spec } = await client.patch(Cache, 'sessions', { spec: { replicas: 4 } })
        const { initContainers } = (await client.get(Pod, 'web')).spec
        if (spec.zone !== 'a' || !initContainers) throw new Error('An admission was left out')
      },
    },
    ends: ['Cache pages: Ready', 'Cache sessions: Ready'],
  },

  webapp: {
    apply: ['examples/webapp/shop.yaml'],
    setup() {
      const dns = memoryDns()
      return { dns, state: () => [...dns.records.values()] }
    },
    controllers: async ({ load, fakes }) =>
      (await load('examples/webapp/controller.ts')).webAppController(fakes.dns),
    steps: {
      reconfigure: ({ client }) => client.patch(WebApp, 'shop', { spec: { config: { GREETING: 'Hi' } } }),
    },
    ends: ['WebApp shop: Ready'],
  },
}

const agentRun = (spec, more?) => ({
  controllers: () => createAgentControllers({ env: {} }).filter(({ name }) => name.startsWith('agentrun')),
  apply: [
    ['AgentProvider', 'shell', providerSpec],
    ['Agent', 'helper', agentSpec],
    ['AgentRun', 'one', { ...runSpec, ...spec }],
  ].map(([kind, name, spec]) => ({ apiVersion: `${group}/v1alpha1`, kind, metadata: { name }, spec })),
  ends: ['AgentRun one: Ready'],
  ...more,
})

const [PipelineRun, TaskRun] = ['PipelineRun', 'TaskRun'].map((kind) =>
  defineResource({ group: 'tekton.dev', version: 'v1', kind, external: true }),
)

const validation = (spec, more?) => ({
  controllers: () => createNotebookControllers({ env: {}, registry: 'registry.test' }),
  apply: [
    ...[PipelineRun, TaskRun].map(anyShapeCrd),
    { apiVersion: NotebookValidationJob.apiVersion, kind: NotebookValidationJob.kind, ...job('a', spec) },
  ],
  pods: () => passes,
  ends: ['NotebookValidationJob a: Ready'],
  ...more,
})

function anyShapeCrd({ group, version, kind, plural }) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  const versions = [{ name: version, served: true, storage: true, subresources: { status: {} }, schema }]
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
  }
}

const built = {
  conditions: [{ type: 'Succeeded', status: 'True', reason: 'Succeeded' }],
  results: [
    { name: 'COMMIT', value: commit },
    { name: 'IMAGE_DIGEST', value: digest },
  ],
}

export const systems = {
  'an agent run': agentRun({ idempotencyKey: 'once' }),

  'a workflow with a failed and a disrupted attempt': agentRun(
    workflow({ name: 'a', retries: 1 }, { name: 'b' }),
    {
      pods: ({ metadata }) =>
        ({
          'one-step-1-attempt-1': { exitCode: 1, log: 'No.\n' },
          'one-step-1-attempt-2': { ends: 'eviction' },
        })[metadata.labels['job-name']],
      // A full quota rightly costs the files of the attempts that have ended.
      ignore: ['ConfigMap'],
    },
  ),

  'a cancelled agent run': agentRun(
    {},
    {
      pods: () => ({ ends: 'never' }),
      steps: { cancel: ({ client }) => client.patch(AgentRun, 'one', { spec: { cancel: true } }) },
      ends: [/^AgentRun one: Stalled \(CancelRequested/],
    },
  ),

  'a notebook': validation({}),

  'a notebook with a build': validation(
    { podConfig: { buildConfig: { enabled: true } } },
    {
      steps: {
        'the build succeeds': ({ client }) =>
          client.patch(PipelineRun, 'a-build', { status: built }, { subresource: 'status' }),
      },
    },
  ),
}
