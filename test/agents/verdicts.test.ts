import { describe, expect, test } from 'vitest'
import { finalVerdict, needsStopping, verdictOf } from '../../src/agents/decide/job-state.js'
import { readReport } from '../../src/agents/decide/report.js'
import { endedByItself, reportIsInLog, reportPrefix } from '../../src/agents/decide/supervisor.js'

const at = (seconds) => new Date(seconds * 1000).toISOString()
const job = (status = {}, backoffLimit = 0) => ({
  metadata: { name: 'j' },
  spec: { backoffLimit, template: { spec: { activeDeadlineSeconds: 100 } } },
  status,
})
const withCondition = (type, reason, more = {}) =>
  job({ conditions: [{ type, status: 'True', reason }], ...more })

/** A pod whose agent has ended at second 50, unless the fields say otherwise. */
const pod = (terminated, { metadata = {}, sidecar, ...status } = {}) => ({
  metadata: { name: 'p', ...metadata },
  status: {
    phase: terminated ? (terminated.exitCode ? 'Failed' : 'Succeeded') : 'Running',
    startTime: at(0),
    containerStatuses: [
      {
        name: 'agent-runner',
        state: terminated ? { terminated: { finishedAt: at(50), ...terminated } } : { running: {} },
      },
      ...(sidecar ? [{ name: 'mesh', state: sidecar }] : []),
    ],
    ...status,
  },
})
const [ok, bad] = [{ exitCode: 0 }, { exitCode: 3 }]
const reporting = (report, exitCode = 0) => pod({ exitCode, message: JSON.stringify(report) })
const evicted = (second, reason = 'EvictionByEvictionAPI') => ({
  metadata: { deletionTimestamp: at(second + 2), deletionGracePeriodSeconds: 0 },
  conditions: [{ type: 'DisruptionTarget', status: 'True', reason, lastTransitionTime: at(second) }],
})
const deleted = (second, grace) => ({
  metadata: { deletionTimestamp: at(second + grace), deletionGracePeriodSeconds: grace },
})
const cloning = (exitCode, message) => ({
  metadata: {},
  status: {
    phase: 'Failed',
    initContainerStatuses: [{ name: 'git-clone', state: { terminated: { exitCode, message } } }],
  },
})
const evidence = (job, ...pods) => ({ name: 'j', job, pods, cancelled: false })

describe('an attempt', () => {
  test.each([
    ['that runs', undefined, job(), pod()],
    ['whose Job has not noticed its success', 'Completed', job(), pod(ok)],
    [
      'whose Job noticed only after its own deadline',
      'Completed',
      withCondition('Failed', 'DeadlineExceeded'),
      pod(ok),
    ],
    ['whose pod has not given its last phase', undefined, job(), pod(ok, { phase: 'Running' })],
    ['whose sidecar runs on', 'Completed', job(), pod(ok, { phase: 'Running', sidecar: { running: {} } })],
    [
      'whose sidecar has failed',
      'Completed',
      withCondition('Failed'),
      pod(ok, { phase: 'Failed', sidecar: { terminated: bad } }),
    ],
    [
      'whose sidecar ran to the deadline',
      'Completed',
      job(),
      pod(ok, { reason: 'DeadlineExceeded', sidecar: { terminated: ok } }),
    ],
    ['that has failed', 'BackoffLimitExceeded', job(), pod(bad)],
    ['that has failed, with a pod to come', undefined, job({}, 1), pod(bad)],
    ['whose second pod succeeds', 'Completed', job({}, 1), reporting({ status: 'failed' }, 1), pod(ok)],
    [
      'that reports a failure',
      'RunnerFailed',
      job(),
      reporting({ status: ' FAILED\n', exitCode: 'x', error: {}, artifacts: 7 }),
    ],
    [
      'that reports a success, but exits with 1',
      'BackoffLimitExceeded',
      job(),
      reporting({ status: 'succeeded' }, 1),
    ],
    ['that reports an error', 'RunnerFailed', job(), reporting({ status: 'Error' })],
    ['that reports only an exit code', 'RunnerFailed', job(), reporting({ exitCode: 2 })],
    [
      'that reports a success with an exit code',
      'Completed',
      job(),
      reporting({ status: 'succeeded', exitCode: 2 }),
    ],
    ['that reports a cancel', 'RunnerCancelled', job(), reporting({ status: 'cancelled' }, 1)],
    ['whose report is no object', 'Completed', job(), reporting(null)],
    ['that exits with 0 at its deadline', 'DeadlineExceeded', job(), pod({ ...ok, finishedAt: at(100) })],
    ['that exits with 0 when it is drained', 'Disrupted', job({ succeeded: 1 }), pod(ok, evicted(50))],
    ['that exits with 0 when it is deleted', 'Disrupted', job(), pod(ok, deleted(49, 30))],
    [
      'that exits with 0 when its node evicts it',
      'Disrupted',
      job(),
      pod(ok, evicted(60, 'TerminationByKubelet')),
    ],
    [
      'that is being pre-empted',
      'Disrupted',
      job({}, 3),
      pod(undefined, { ...evicted(9, 'PreemptionByScheduler'), ...deleted(9, 30) }),
    ],
    ['that is killed by a deletion', 'Disrupted', job(), pod({ exitCode: 143 }, deleted(51, 0))],
    [
      'that exits with 0 on a deletion that is complete',
      'Disrupted',
      job({ succeeded: 1 }),
      pod(ok, deleted(70, 0)),
    ],
    ['that had succeeded long before it was deleted', 'Completed', job(), pod(ok, deleted(200, 0))],
    [
      'whose supervisor saw it succeed before it was deleted',
      'Completed',
      job(),
      pod({ ...ok, message: endedByItself }, deleted(50, 0)),
    ],
    ['whose shell outlives a kill for memory', 'JobFailed', job(), pod({ ...ok, reason: 'OOMKilled' })],
    [
      'whose pod was removed unread',
      'Disrupted',
      { ...job({ succeeded: 1 }), spec: { template: { metadata: { finalizers: ['a/b'] } } } },
    ],
    ['whose node has restarted', 'Disrupted', job(), pod({ exitCode: 255, reason: 'Unknown' })],
    ['that had ended before it was drained', 'Completed', job(), pod(ok, evicted(51))],
    ['that had failed before it was deleted', 'BackoffLimitExceeded', job(), pod(bad, deleted(90, 0))],
    [
      'that ended just before the signal came',
      'Completed',
      job(),
      pod({ ...ok, message: endedByItself }, evicted(49)),
    ],
    ['whose clone may work next time', undefined, job({}, 1), cloning(128, 'early EOF')],
    ['whose branch does not exist', 'CloneFailed', job({}, 1), cloning(128, "couldn't find remote ref x")],
    ['whose Job is deleted', 'JobMissing', undefined, pod({ exitCode: 143 }, deleted(49, 30))],
  ])('%s has the verdict %s', (_, reason, job, ...pods) => {
    expect(verdictOf(evidence(job, ...pods))?.reason).toBe(reason)
  })

  test('is stopped for as long as a pod runs or its Job could make one', () => {
    const cases = [
      evidence(job(), pod()),
      evidence(job()),
      evidence(job({}, 1), pod(bad)),
      evidence(job(), pod(bad)),
      evidence(job({}, 1), pod(ok)),
    ]
    expect(cases.map(needsStopping)).toEqual([true, true, true, false, false])
  })

  test('that was being stopped keeps a success only if the supervisor saw it', () => {
    const stopping = { outcome: 'Disrupted', reason: 'Disrupted', message: '' }
    const outcomeFor = (message) =>
      finalVerdict(evidence(undefined, pod({ ...ok, message })), stopping).outcome
    expect([outcomeFor('{}'), outcomeFor(`${endedByItself}{}`)]).toEqual(['Disrupted', 'Succeeded'])
  })
})

describe('a report', () => {
  const long = JSON.stringify({
    error: `first ${'x'.repeat(9000)} last`,
    status: 'failed',
    outputs: { n: 1 },
  })

  test('that is long is read from the log, and cut', () => {
    const { runner, outputs } = readReport(
      reportIsInLog + long.slice(0, 2000),
      `words\n${reportPrefix}${long}\n`,
    )
    expect([runner.status, outputs]).toEqual(['failed', { n: '1' }])
    expect(runner.error).toMatch(/^first x{1,2000} … \[cut\] … x{1,2000} last$/)
  })

  test('that the kubelet has cut gives its status if that is left, and is never a success', () => {
    expect(readReport(long.slice(-4096)).runner.status).toBe('failed')
    const lost = JSON.stringify({ status: 'failed', error: 'x'.repeat(9000) }).slice(-4096)
    expect(verdictOf(evidence(job(), pod({ ...ok, message: lost })))?.reason).toBe('ReportTooLong')
  })

  test('that is no JSON says so, and no report says nothing', () => {
    expect([readReport('done').runner.error, readReport(undefined).runner]).toEqual([
      'The report is not a JSON object.',
      {},
    ])
  })

  test('keeps its well-formed artifacts, 50 at most, and is refused for outputs that do not fit', () => {
    const artifacts = [{ path: 'nameless' }, ...Array.from({ length: 60 }, (_, k) => ({ name: `${k}` }))]
    expect(readReport(JSON.stringify({ artifacts })).artifacts).toEqual(artifacts.slice(1, 51))
    expect(readReport(JSON.stringify({ outputs: { a: 'x'.repeat(5000) } })).defect.reason).toBe(
      'OutputsTooLarge',
    )
  })
})
