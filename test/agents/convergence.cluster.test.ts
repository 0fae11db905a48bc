import { describe, inject, test } from 'vitest'
import { AgentRun, createAgentControllers } from 'evenkeel/agents'
import { checkConvergence } from 'evenkeel/testing'
import { agentSpec, forever, group, jobOf, providerSpec, runSpec, workflow } from './support.js'

// With CHECK_BUDGET=1h every plan is tried. Crashes come first.
const budget = process.env.CHECK_BUDGET ?? '15s'

const manifest = (kind, name, spec) => ({ apiVersion: `${group}/v1alpha1`, kind, metadata: { name }, spec })

async function check(spec, options) {
  const report = await checkConvergence({
    kubeconfig: inject('kubeconfig'),
    controllers: () => createAgentControllers({ env: {} }),
    apply: [
      manifest('AgentProvider', 'shell', providerSpec),
      manifest('Agent', 'helper', agentSpec),
      manifest('AgentRun', 'one', { ...runSpec, ...spec }),
    ],
    budget,
    ...options,
  })
  if (process.env.CHECK_BUDGET)
    console.log(report.passed.length, 'passed; not reached:', report.notReached, report.varying)
  return report.undisturbed
}

describe('checkConvergence passes', { timeout: 3_600_000 }, () => {
  test('for a run', async ({ expect }) => {
    expect(await check({ idempotencyKey: 'once' })).toContain('AgentRun one: Ready')
  })

  test('for a workflow with a failing attempt', async ({ expect }) => {
    const pods = (pod) => ({ exitCode: jobOf(pod) === 'one-step-1-attempt-1' ? 1 : 0 })
    expect(await check(workflow({ name: 'a', retries: 1 }, { name: 'b' }), { pods })).toContain(
      'AgentRun one: Ready',
    )
  })

  test('for a cancel', async ({ expect }) => {
    const steps = { cancel: ({ client }) => client.patch(AgentRun, 'one', { spec: { cancel: true } }) }
    expect(await check({}, { pods: forever, steps })).toContainEqual(
      expect.stringMatching(/^AgentRun one: Stalled/),
    )
  })

  test('for the deletion of a running run', async ({ expect }) => {
    expect(await check({}, { pods: forever })).toContainEqual(
      expect.stringMatching(/^AgentRun one: Reconciling/),
    )
  })
})
