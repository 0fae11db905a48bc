import { describe, test } from 'vitest'
import { createAgentControllers } from 'evenkeel/agents'
import { checkPlans } from '../support/convergence.js'
import { agentSpec, forever, group, providerSpec, runSpec } from './support.js'

const manifest = (kind, name, spec) => ({ apiVersion: `${group}/v1alpha1`, kind, metadata: { name }, spec })

/** Returns where the run stood when undisturbed. */
async function check(expect, spec, options) {
  const { undisturbed } = await checkPlans(expect, {
    // The other three write one status each, which no run depends on.
    controllers: () => createAgentControllers({ env: {} }).filter(({ name }) => name.startsWith('agentrun')),
    apply: [
      manifest('AgentProvider', 'shell', providerSpec),
      manifest('Agent', 'helper', agentSpec),
      manifest('AgentRun', 'one', { ...runSpec, ...spec }),
    ],
    // The controller deletes a Job's pod, whose name is random, only if the garbage collector has not yet.
    racing: /\/one-job-\*:/,
    ...options,
  })
  return undisturbed.find((line) => line.startsWith('AgentRun'))
}

describe.concurrent('checkConvergence passes', () => {
  test('for a run', async ({ expect }) => {
    const plans = ['crash-after:0:jobs/one-job:1', 'lost-reply:0:jobs/one-job:1']
    expect(await check(expect, { idempotencyKey: 'once' }, { plans })).toBe('AgentRun one: Ready')
  })

  test('for a deletion at any moment', async ({ expect }) => {
    const plans = ['crash-and-delete:0:jobs/one-job:1', 'crash-and-delete:0:agentruns/one/status:1']
    // The cleanup writes a status only if it has to wait for the pod.
    const racing = /\/one-job-\*:|:1:agentruns\/one\/status:/
    expect(await check(expect, {}, { plans, racing, pods: forever })).toContain('Reconciling')
  })
})
