import { checkConvergence, type CheckOptions } from 'evenkeel/testing'
import { inject, type ExpectStatic } from 'vitest'
import { exhaustive } from './tier.js'

interface Options extends CheckOptions {
  plans: string[]
  /** Plans whose write races with Kubernetes' own, and so does not come up in every run. */
  racing?: RegExp
}

// Two changes that arrive together share one status write, so only the first in a step is sure to come up.
const laterStatusWrite = /\/status:(?!1$)\d+$/

/**
 * Runs a convergence check that must pass the named `plans`. It tries every plan of their faults, and in `test:long`
 * every plan of every fault, and 200 pairs. Time never cuts it short, so a slow machine tests as much as a fast one.
 */
export async function checkPlans(expect: ExpectStatic, { plans, racing, ...options }: Options) {
  const report = await checkConvergence({
    kubeconfig: inject('kubeconfig'),
    faults: exhaustive ? undefined : [...new Set(plans.map((plan) => plan.split(':')[0]))],
    pairs: exhaustive ? 200 : 0,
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
