import { checkConvergence, type CheckOptions } from 'evenkeel/testing'
import { inject, type ExpectStatic } from 'vitest'

interface Options extends CheckOptions {
  plans: string[]
  /** Plans whose write races with Kubernetes' own, and so does not come up in every run. */
  racing?: RegExp
}

// Two changes that arrive together share one status write, so only the first in a step is sure to come up.
const laterStatusWrite = /\/status:(?!1$)\d+$/

/**
 * Runs a convergence check on the real server that must pass the named `plans`. It tries every plan of their faults.
 * Time never cuts it short, so a slow machine tests as much as a fast one.
 */
export async function checkPlans(expect: ExpectStatic, { plans, racing, ...options }: Options) {
  const report = await checkConvergence({
    server: 'real',
    kubeconfig: inject('kubeconfig'),
    faults: [...new Set(plans.map((plan) => plan.split(':')[0]))],
    budget: '24h',
    ...options,
  })
  expect(
    plans.filter((plan) => !report.passed.includes(plan)),
    'named plans that did not run',
  ).toEqual([])
  expect(
    report.notReached.filter((plan) => !laterStatusWrite.test(plan) && !racing?.test(plan)),
    'plans that were not reached',
  ).toEqual([])
  return report
}
