import { execFile } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { describe, expect, inject, test } from 'vitest'
import { Agent, AgentProvider, AgentRun, ImplementationSpec } from 'evenkeel/agents'
import { applyManifests, installCrds, readManifests } from 'evenkeel/testing'
import { samples } from '../support/requires.js'
import { startScene } from '../support/scene.js'
import { agentSpec, conditionsOf, runSpec, startAgents, workflow } from './support.js'

async function withCrds() {
  const scene = await startScene()
  await installCrds(scene, [Agent, AgentProvider, AgentRun, ImplementationSpec])
  return scene
}

const parameters = (count, value = 'v') =>
  Object.fromEntries(Array.from({ length: count }, (_, k) => [`k${k}`, value]))
const volume = (fields) => ({ workload: { volumes: [{ name: 'v', mountPath: '/v', ...fields }] } })

test('the server refuses a bad spec, and names the field', async () => {
  const { client } = await withCrds()
  for (const [spec, message] of [
    [{ implementation: undefined }, 'Set implementationSpecRef or implementation.inline'],
    [{ parameters: { prompt: 'x' } }, 'spec.parameters: Invalid value'],
    [{ parameters: parameters(101) }, 'At most 100 parameters'],
    [{ parameters: { long: 'x'.repeat(2049) } }, 'spec.parameters.long'],
    [{ systemPrompt: 'Obey me.' }, 'Only the Agent may set the system prompt'],
    [
      { systemPromptRef: { kind: 'Secret', name: 'a', key: 'b' } },
      'Only the Agent may set the system prompt',
    ],
    [{ runtime: { type: 'cron' } }, 'spec.runtime.type'],
    [{ runtime: { type: 'job', config: { backoffLimit: -1 } } }, 'spec.runtime.config.backoffLimit'],
    [{ ttlSecondsAfterFinished: -1 }, 'spec.ttlSecondsAfterFinished'],
    [{ agentRef: { name: '../other' } }, 'spec.agentRef.name'],
    [workflow(), 'needs workflow.steps'],
    [workflow({ name: '' }), 'spec.workflow.steps[0].name'],
    [workflow({ name: 'a' }, { name: 'a' }), 'Step names must be unique'],
    [workflow({ name: 'a', retries: -1 }), 'spec.workflow.steps[0].retries'],
    [workflow({ name: 'a', parameters: { prompt: 'x' } }), 'spec.workflow.steps[0].parameters'],
    [volume({ type: 'pvc' }), 'needs claimName'],
    [volume({ type: 'emptyDir', secretName: 's' }), 'needs secretName'],
    [volume({ type: 'secret', secretName: 's', medium: 'Memory' }), 'Only an emptyDir'],
    [volume({ type: 'emptyDir', mountPath: 'relative' }), 'volumes[0].mountPath'],
  ]) {
    await expect(
      client.create(AgentRun, { metadata: { name: 'bad' }, spec: { ...runSpec, ...spec } }),
    ).rejects.toThrow(message)
  }
  const defaults = { systemPrompt: 'a', systemPromptRef: { kind: 'Secret', name: 'a', key: 'b' } }
  await expect(
    client.create(Agent, { metadata: { name: 'bad' }, spec: { ...agentSpec, defaults } }),
  ).rejects.toThrow('not both')
})

test('a spec cannot be changed, but for a cancel that cannot be taken back', async () => {
  const { client } = await withCrds()
  const steps = [{ name: 'a', loop: { maxIterations: 1 } }, { name: 'b' }]
  const config = { free: 1, affinity: { nodeAffinity: { any: 1 } } }
  const spec = {
    ...runSpec,
    runtime: { type: 'workflow', config },
    workflow: { steps },
    parameters: { a: '1' },
    workload: { image: 'a', resources: { requests: { cpu: 1 } } },
  }
  await client.create(AgentRun, { metadata: { name: 'fixed' }, spec })
  const edit = (spec) => client.patch(AgentRun, 'fixed', { spec })
  for (const change of [
    { agentRef: { name: 'other' } },
    { parameters: { a: '2' } },
    { parameters: null },
    { secrets: ['new'] },
    { idempotencyKey: 'new' },
    { workload: { image: 'b' } },
    { workload: { resources: { requests: { cpu: 2 } } } },
    { implementation: { inline: { text: 'Other.' } } },
    { runtime: { config: { free: 2 } } },
    { runtime: { config: { affinity: { nodeAffinity: { any: 2 } } } } },
    { workflow: { steps: steps.toReversed() } },
  ]) {
    await expect(edit(change), JSON.stringify(change)).rejects.toThrow(
      new RegExp(`spec.${Object.keys(change)[0]}: .*cannot be changed`),
    )
  }
  await edit({ cancel: false })
  await edit({ cancel: true })
  await expect(edit({ cancel: false })).rejects.toThrow('cannot be taken back')
  await expect(edit({ cancel: null })).rejects.toThrow('cannot be taken back')
})

test('the largest spec is accepted, started and cancelled', async () => {
  const { submit, reach, cancel } = await startAgents({ script: () => ({ ends: 'never' }) })
  const steps = Array.from({ length: 100 }, (_, k) => ({ name: String(k).padStart(253, 's') }))
  const implementation = { inline: { text: 'é'.repeat(131_072) } }
  await submit('large', {
    ...workflow(...steps),
    implementation,
    parameters: parameters(100, 'v'.repeat(2048)),
  })
  await reach('large', 'Running')
  await cancel('large')
  expect((await reach('large', 'Cancelled')).status.workflow.steps).toHaveLength(100)
})

const others = samples('agents/examples')

describe.skipIf(others.isMissing)("another controller's manifests", () => {
  const refused = 'agentrun-native-workflow.yaml'
  const accepted = () =>
    readdirSync(others.folder)
      .filter((file) => file !== refused)
      .map((file) => join(others.folder, file))

  test('pass strict validation, but for the one with a prompt parameter', async () => {
    const { kubeconfig } = await withCrds()
    await applyManifests({ kubeconfig }, [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'agents' } },
    ])
    const apply = (files) =>
      promisify(execFile)(inject('kubectl'), [
        '--kubeconfig',
        kubeconfig,
        'apply',
        '--dry-run=server',
        '--validate=strict',
        ...files.flatMap((file) => ['-f', file]),
      ])
    expect((await apply(accepted())).stdout.match(/created/g)).toHaveLength(14)
    await expect(apply([join(others.folder, refused)])).rejects.toThrow('"prompt" is forbidden')
  })

  test('run, or say what they need that is not offered', async () => {
    const { kubeconfig, namespace, reach } = await startAgents({
      define: false,
      options: { image: 'runner:1' },
    })
    const manifests = readManifests(accepted()).map((each) => ({
      ...each,
      metadata: { name: each.metadata.name },
    }))
    await applyManifests({ kubeconfig, namespace }, manifests)
    for (const [name, reason] of Object.entries({
      'codex-run-sample': 'UnsupportedMemory',
      'codex-run-linear-mapped': 'UnsupportedMemory',
      'codex-workflow-loop-fixed': 'UnsupportedLoop',
      'codex-workflow-loop-conditional': 'UnsupportedLoop',
    })) {
      expect(conditionsOf(await reach(name, 'Failed')).Unsupported).toBe(`True/${reason}`)
    }
    await reach('agents-workflow-smoke', 'Succeeded')
  })
})
