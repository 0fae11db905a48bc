// A search must not pass for what it has not tried, nor lose what it has found.
import { expect, onTestFinished, test } from 'vitest'
import { startThreads } from '../../../src/cli/check/threads.js'
import { defineController } from '../../../src/index.js'
import { ConfigMap } from '../../../src/kube/kinds.js'
import { check } from '../../../src/testing/check/check.js'
import { timingOf } from '../../../src/testing/check/scenario/plan.js'
import { searchSchedules, trySchedules } from '../../../src/testing/check/schedule-search.js'
import { Widget } from '../../support/widget.js'

const scenario = (reconcile, options) => ({
  server: 'memory',
  controllers: () => defineController(Widget, { owns: [ConfigMap], reconcile }),
  apply: ['test/testing/check/fixtures/widget.yaml'],
  faults: ['crash-after'],
  ...options,
})
const publish = async (_, ctx) => void (await ctx.apply(ConfigMap, { metadata: { name: 'w' } }))

test('schedules that the budget leaves out are named, and fail a strict check', async () => {
  // With its one plan, which always starts, only the schedules are left.
  const options = { faults: ['restart'], schedules: 30, budget: '1ms' }
  const lenient = await check(scenario(publish, options))
  expect([lenient.finding, lenient.notes]).toEqual([
    undefined,
    ['The budget was spent after 0 of 30 schedules.'],
  ])
  const { finding } = await check(scenario(publish, { ...options, strict: true }))
  expect(finding.problems).toEqual([{ type: 'not-reached', message: '30 schedules' }])
})

test('a finding is kept when a later run cannot be simulated', async () => {
  async function forgetful(widget, ctx) {
    const wasThere = await ctx.get(ConfigMap, 'w')
    await publish(widget, ctx)
    return { status: { phase: widget.status?.phase ?? (wasThere ? 'found' : 'made') } }
  }
  let isSecondRun = false
  const report = await check(
    scenario(forgetful, {
      onProgress: (line) => (isSecondRun = line.startsWith('Run 1 ')),
      setup(place) {
        if (!isSecondRun) return undefined
        isSecondRun = false
        return { path: place.kubeconfig }
      },
    }),
  )
  expect(report.findings.map(({ plan }) => plan)).toEqual(['crash-after:0:configmaps/w:1'])
  expect(report.notes).toEqual([expect.stringMatching(/ended early.*needs a kubeconfig/)])
})

test('a schedule that converges but lacks a permission is passed on, as a thread must', async () => {
  const denial = { cause: 'missing-permission: list on services' }
  const trials = {
    try: async ([{ nth }]) => ({ outcome: 'passed', result: nth === 2 ? { denial } : {} }),
  }
  expect(await trySchedules(trials, [[timingOf(1)], [timingOf(2)]])).toEqual([undefined, denial.cause])
})

test.for(['before', 'after'])(
  'the schedules of a thread that dies %s the others end are tried',
  async (when) => {
    const tried = []
    const count = 500
    let die = () => {}
    const died = new Promise((resolve) => (die = resolve))
    const trials = {
      async try([{ nth }]) {
        if (tried.push(nth) === (when === 'before' ? 100 : count - 20)) setImmediate(die)
        if (when === 'before') await new Promise(setImmediate)
        return { outcome: 'impossible' }
      },
    }
    const { done } = await searchSchedules(
      trials,
      { draw: (number) => [timingOf(number)] },
      {
        ...{ count, deadline: Infinity, states: new Set(), onProgress() {} },
        startThreads: () => [{ ready: Promise.resolve(() => died), stop: async () => {} }],
      },
    )
    expect([done, tried.length, new Set(tried).size]).toEqual([count, count, count])
  },
)

test('a thread that exits answers for its batch, and for any later one', async () => {
  const flags = { apply: ['examples/greeting/greetings.yaml'], fault: ['restart'], concurrency: 2 }
  const [thread] = startThreads(['examples/greeting/controller.ts'], flags)
  onTestFinished(() => thread.stop())
  const tryBatch = await thread.ready
  expect((await tryBatch([[timingOf(1)]])).causes).toEqual([undefined])
  const unanswered = tryBatch(Array(1000).fill([timingOf(1)]))
  await thread.stop()
  expect([await unanswered, await tryBatch([])]).toEqual([undefined, undefined])
})
