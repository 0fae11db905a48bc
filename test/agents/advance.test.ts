import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { advance } from '../../src/agents/decide/advance.js'
import { currentAttempt } from '../../src/agents/decide/attempt.js'
import { isFinished } from '../../src/agents/resources/run.js'
import { holds } from '../support/property.js'
import { conditionsOf, stored, workflow } from './fixtures.js'

/** Stores each decision, as the runtime would, with a clock that moves on every pass. */
function driven(objects) {
  const { run, found } = stored(objects)
  let now = 0
  const see = (seen) => {
    const result = advance(run, currentAttempt(run), seen, found, (now += 1000))
    run.status = JSON.parse(JSON.stringify({ ...run.status, ...result.status }))
    return result
  }
  return { run, see }
}

const job = { metadata: { uid: 'j1' } }
const active = { is: 'active', job, hasPod: true, reason: 'Running', message: 'At work' }
const ended = (outcome) => ({ is: 'ended', job, verdict: { outcome, reason: outcome, message: outcome } })

describe('a workflow', () => {
  test.each([
    ['WorkflowStepFailed', {}, ['Failed']],
    ['WorkflowStepRetriesExhausted', { retries: 2 }, ['TimedOut', 'Missing', 'Failed']],
    ['WorkflowStepTimedOut', {}, ['TimedOut']],
    ['WorkflowJobMissing', {}, ['Missing']],
  ])('fails as %s', (reason, step, outcomes) => {
    const { run, see } = driven({ spec: workflow({ name: 'a', ...step }, { name: 'b' }) })
    for (const outcome of outcomes) see(ended(outcome))
    expect(conditionsOf(run)).toMatchObject({ Failed: `True/${reason}`, Degraded: `True/${reason}` })
    expect(run.status.workflow.steps).toMatchObject([
      { phase: 'Failed', attempt: outcomes.length },
      { phase: 'Pending' },
    ])
  })

  test.each([
    ['Succeeded', 1, 'Succeeded'],
    ['Succeeded', 2, 'Cancelled'],
    ['Failed', 1, 'Cancelled'],
  ])('whose Job has %s as the cancel comes, with %i steps, is %s', (outcome, steps, phase) => {
    const { run, see } = driven({
      spec: workflow(...[{ name: 'a', retries: 1 }, { name: 'b' }].slice(0, steps)),
    })
    see(active)
    run.spec.cancel = true
    see(ended(outcome))
    expect(run.status.phase).toBe(phase)
  })

  test('takes its steps in order, each name once, and a pass that sees nothing new changes nothing', () => {
    const steps = fc.array(fc.option(fc.nat(2), { nil: undefined }), { minLength: 1, maxLength: 4 })
    const outcomes = fc.infiniteStream(fc.constantFrom('Succeeded', 'Failed', 'TimedOut', 'Missing'))
    const property = fc.property(
      steps,
      fc.nat(2),
      outcomes,
      fc.boolean(),
      (retries, retryLimit, outcomes, seenRunning) => {
        const spec = workflow(...retries.map((retries, k) => ({ name: `s${k}`, retries })))
        const { run, see } = driven({ spec, agent: { defaults: { retryLimit } } })
        let [step, attempt, lost] = [0, 1, false]
        while (step < retries.length && !lost) {
          expect(isFinished(run)).toBe(false)
          expect(currentAttempt(run).jobName).toBe(`one-step-${step + 1}-attempt-${attempt}`)
          if (seenRunning) {
            see(active)
            const before = run.status
            see(active)
            expect(run.status).toEqual(before)
          }
          const outcome = outcomes.next().value
          see(ended(outcome))
          if (outcome === 'Succeeded') [step, attempt] = [step + 1, 1]
          else lost = attempt++ > (retries[step] ?? retryLimit)
        }
        const phase = lost ? 'Failed' : 'Succeeded'
        expect(run.status).toMatchObject({
          phase,
          workflow: { phase },
          startedAt: new Date(1000).toISOString(),
        })
        expect(run.status.finishedAt).toBeDefined()
      },
    )
    holds(property, 100)
  })
})

test('ignored fields show in a Warning condition, and missing keys in status', () => {
  const { run, see } = driven({ spec: { runtime: { type: 'job', config: { nodeSelecter: {} } } } })
  const contract = { requiredKeys: ['a'], missingKeys: ['a'] }
  see({ is: 'refused', condition: 'InvalidSpec', reason: 'MissingRequiredMetadata', message: '', contract })
  expect(run.status.contract).toEqual(contract)
  expect(run.status.conditions.find(({ type }) => type === 'Warning').message).toContain(
    'config.nodeSelecter',
  )
})

test('specHash covers parameters and workload, and not the order of keys or a cancel', () => {
  const hashOf = (spec) => driven({ spec }).see(active).status.specHash
  const parameters = { a: '1', b: '2' }
  expect(hashOf({ parameters: { b: '2', a: '1' }, cancel: true })).toBe(hashOf({ parameters }))
  expect(new Set([{}, { parameters }, { workload: { image: 'a' } }].map(hashOf)).size).toBe(3)
})
