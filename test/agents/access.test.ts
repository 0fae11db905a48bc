import { describe, expect, test } from 'vitest'
import { attemptAt } from '../../src/agents/decide/attempt.js'
import { plan } from '../../src/agents/decide/plan.js'
import { readSettings } from '../../src/agents/settings.js'
import { stored, workflow } from './fixtures.js'

function planned(objects, { status = {}, generation = 1, options = {} } = {}) {
  const { run, found } = stored(objects)
  const seen = { ...run, metadata: { ...run.metadata, generation }, status }
  return plan(seen, attemptAt(seen, 0, 1), found, readSettings({ env: {}, ...options }))
}

const config = (config) => ({ runtime: { type: 'job', config } })
const mounted = { workload: { volumes: [{ type: 'secret', name: 'v', mountPath: '/v', secretName: 'x' }] } }
const git = { url: 'https://h/r', ref: 'main', credentialsSecret: 'x' }

describe.each([
  ['spec.secrets', 'allowedSecrets', { secrets: ['x'] }],
  ['spec.workload.volumes', 'allowedSecrets', mounted],
  ['steps[1].workload.volumes', 'allowedSecrets', workflow({ name: 'a' }, { name: 'b', ...mounted })],
  ['git.credentialsSecret', 'allowedSecrets', { workspace: { git } }],
  ['imagePullSecrets', 'allowedSecrets', config({ imagePullSecrets: ['x'] })],
  ['config.imagePullSecrets', 'allowedSecrets', config({ imagePullSecrets: [{ name: 'x' }] })],
  ['config.serviceAccountName', 'allowedServiceAccounts', config({ serviceAccountName: 'x' })],
  [
    'serviceAccount',
    'allowedServiceAccounts',
    config({ serviceAccount: 'x', serviceAccountName: 'default' }),
  ],
])('%s', (field, list, spec) => {
  const withList = (names, seen?) => planned({ spec, agent: { security: { [list]: names } } }, seen)

  test.each([[undefined], [[]], [['y', 'x*']]])('is refused with the list %j', (names) => {
    expect(withList(names)).toMatchObject({
      reason: list === 'allowedSecrets' ? 'SecretNotAllowed' : 'ServiceAccountNotAllowed',
      message: expect.stringContaining(`${field} names x, which spec.security.${list} of Agent helper lacks`),
    })
  })

  test.each([[['y', 'x']], [['*']]])('is allowed with the list %j', (names) => {
    expect(withList(names).is).toBe('ready')
  })

  test('of a run from before the upgrade is restricted only by a list that has names', () => {
    const before = { status: { phase: 'Pending' } }
    expect([withList([], before).is, withList(['y'], before).is]).toEqual(['ready', 'refused'])
  })
})

test('what the provider or the controller sets needs no listing, and gives a run no right to more', () => {
  const agent = { security: { allowedSecrets: ['y'], allowedServiceAccounts: ['y'] } }
  const provider = {
    secretEnv: [{ name: 'KEY', secretName: 'keys', key: 'one' }],
    workload: { image: 'i', serviceAccountName: 'own' },
  }
  const options = { serviceAccount: 'runner' }
  const outcome = (objects) => planned({ agent, ...objects }, { options }).is
  expect(outcome({})).toBe('ready')
  expect(outcome({ provider, spec: config({ serviceAccount: 'own' }) })).toBe('ready')
  expect(outcome({ provider, spec: config({ serviceAccount: 'runner' }) })).toBe('refused')
  expect(outcome({ provider, spec: { secrets: ['keys'] } })).toBe('refused')
})

test.each([
  ['ready', { status: { createdOnce: [] } }],
  ['ready', { status: { phase: 'Template' } }],
  ['ready', { status: { phase: 'Running', emptyListAllowsAll: true }, generation: 2 }],
  ['refused', { status: { phase: 'Template', emptyListAllowsAll: true }, generation: 2 }],
  ['refused', { status: { phase: 'Pending', emptyListAllowsAll: false } }],
  ['refused', { status: { observedGeneration: 1, conditions: [] } }],
])('with no list, a run is %s in the state %j', (outcome, seen) => {
  expect(planned({ spec: { secrets: ['x'] } }, seen).is).toBe(outcome)
})
