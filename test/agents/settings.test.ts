import { expect, test } from 'vitest'
import { createAgentControllers } from 'evenkeel/agents'
import { UsageError } from 'evenkeel/observe'
import { readSettings } from '../../src/agents/settings.js'

const attempts = 'JANGAR_CONTROLLER_CONFLICT_RETRY_ATTEMPTS'

test('an unset or empty variable means the default', () => {
  expect(readSettings({ env: { [attempts]: '', AGENTS_AGENT_RUNNER_IMAGE: ' ' } })).toEqual({
    conflictRetry: { retries: 3, baseMs: 200 },
    concurrency: { perAgent: 5, perNamespace: 10, cluster: 100 },
    serviceAccount: 'default',
    resources: {},
    jobTtlSeconds: 600,
    retentionSeconds: 2_592_000,
    startTimeoutSeconds: 3600,
    logTailBytes: 65_536,
    gitRunAsUser: 65_534,
  })
})

test('each variable is read, a 0 included', () => {
  const env = {
    [attempts]: '0',
    AGENTS_CONTROLLER_CONFLICT_RETRY_ATTEMPTS: '9',
    AGENTS_CONTROLLER_CONFLICT_RETRY_BASE_MS: ' 50\n',
    AGENTS_CONTROLLER_CONCURRENCY_AGENT: '1',
    AGENTS_CONTROLLER_CONCURRENCY_NAMESPACE: '2',
    AGENTS_CONTROLLER_CONCURRENCY_CLUSTER: '3',
    AGENTS_AGENT_RUNNER_IMAGE: 'runner:1',
    AGENTS_AGENT_RUNNER_SERVICE_ACCOUNT: 'runner',
    AGENTS_AGENT_RUNNER_RESOURCES: '{"limits":{"cpu":0.5}}',
    AGENTS_AGENT_RUNNER_JOB_TTL_SECONDS: '0',
    AGENTS_CONTROLLER_AGENTRUN_RETENTION_SECONDS: '1.296e+06',
    AGENTS_AGENT_RUNNER_START_TIMEOUT_SECONDS: '0',
    AGENTS_AGENT_RUNNER_LOG_TAIL_BYTES: '0',
    GIT_INIT_IMAGE: 'git:1',
    AGENTS_GIT_RUN_AS_USER: 'auto',
  }
  expect(readSettings({ env })).toEqual({
    conflictRetry: { retries: 0, baseMs: 50 },
    concurrency: { perAgent: 1, perNamespace: 2, cluster: 3 },
    image: 'runner:1',
    serviceAccount: 'runner',
    resources: { limits: { cpu: 0.5 } },
    jobTtlSeconds: 0,
    retentionSeconds: 1_296_000,
    startTimeoutSeconds: 0,
    logTailBytes: 0,
    gitImage: 'git:1',
    gitRunAsUser: 'auto',
  })
})

test('an option wins over its variable, and reaches every controller', () => {
  const controllers = createAgentControllers({ env: { [attempts]: 'junk' }, conflictRetry: { retries: 0 } })
  expect(controllers.map(({ options }) => options.conflictRetry.retries)).toEqual(Array(6).fill(0))
})

test.each([
  ...['-1', '1.5', 'three', '0x10', '200ms', '9'.repeat(20)].map((text) => [
    { env: { [attempts]: text } },
    attempts,
  ]),
  [
    { env: { JANGAR_CONTROLLER_CONFLICT_RETRY_BASE_MS: '-5' } },
    'BASE_MS is "-5". Use a whole number, 0 or more.',
  ],
  [{ env: { AGENTS_AGENT_RUNNER_SERVICE_ACCOUNT: 'Not A Name' } }, 'SERVICE_ACCOUNT'],
  ...['{', '{"limit":{}}', '{"limits":{"cpu":"lots"}}'].map((text) => [
    { env: { AGENTS_AGENT_RUNNER_RESOURCES: text } },
    'RESOURCES',
  ]),
  [{ concurrency: { cluster: NaN } }, 'concurrency.cluster is NaN'],
  [{ concurrency: { agent: 1 } }, '"agent" is none of perAgent'],
  [{ concurrency: 4 }, '4 is none of perAgent'],
  [{ imag: 'a' }, '"imag"'],
])('%j stops start-up', (options, message) => {
  const create = () => createAgentControllers({ env: {}, ...options })
  expect(create).toThrow(UsageError)
  expect(create).toThrow(message)
})
