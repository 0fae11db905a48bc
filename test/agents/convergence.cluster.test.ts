import { describe, expect, inject, test } from 'vitest'
import { AgentRun, createAgentControllers } from 'evenkeel/agents'
import { checkConvergence } from 'evenkeel/testing'
import { agentSpec, forever, group, jobOf, providerSpec, runSpec, workflow } from './support.js'

// With CHECK_BUDGET set, say to 20m, every fault is tried for that long.
const budget = process.env.CHECK_BUDGET

const manifest = (kind, name, spec) => ({ apiVersion: `${group}/v1alpha1`, kind, metadata: { name }, spec })

/** Returns where the run stood when undisturbed. */
async function check(fault, spec, options) {
  const { passed, notReached, undisturbed } = await checkConvergence({
    kubeconfig: inject('kubeconfig'),
    // The other three write one status each, which no run depends on.
    controllers: () => createAgentControllers({ env: {} }).filter(({ name }) => name.startsWith('agentrun')),
    apply: [
      manifest('AgentProvider', 'shell', providerSpec),
      manifest('Agent', 'helper', agentSpec),
      manifest('AgentRun', 'one', { ...runSpec, ...spec }),
    ],
    ...(budget ? { budget } : { faults: [fault] }),
    ...options,
  })
  if (budget) console.log(`${passed.length} plans passed, and ${notReached.length} were not reached`)
  expect(passed.filter((plan) => plan.startsWith(`${fault}:`) && plan.includes(':jobs/'))).not.toEqual([])
  return undisturbed.find((line) => line.startsWith('AgentRun'))
}

describe('checkConvergence passes', { timeout: 3_600_000 }, () => {
  test('for a run', async () => {
    expect(await check('crash-after', { idempotencyKey: 'once' })).toBe('AgentRun one: Ready')
  })

  test('for a workflow with a failing attempt', async () => {
    const pods = (pod) => ({ exitCode: jobOf(pod) === 'one-step-1-attempt-1' ? 1 : 0 })
    const spec = workflow({ name: 'a', retries: 1 }, { name: 'b' })
    expect(await check('crash-after', spec, { pods })).toBe('AgentRun one: Ready')
  })

  test('for a cancel', async () => {
    const steps = { cancel: ({ client }) => client.patch(AgentRun, 'one', { spec: { cancel: true } }) }
    expect(await check('crash-after', {}, { pods: forever, steps })).toContain('Stalled')
  })

  test('for a deletion at any moment', async () => {
    expect(await check('crash-and-delete', {}, { pods: forever })).toContain('Reconciling')
  })
})
