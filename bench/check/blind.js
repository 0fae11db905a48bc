// Scores the check on controllers that were written with no knowledge of it, and stores the plan that finds each bug.
// Usage: node bench/check/blind.js [ROUND…]. It needs a build.
import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { checkConvergence, ConvergenceError } from 'evenkeel/testing'

const corpus = join(import.meta.dirname, '../../test/testing/check/blind')
const rounds =
  process.argv.length > 2
    ? process.argv.slice(2)
    : readdirSync(corpus).map((name) => name.slice('round-'.length))

/** @param {string} file @param {{ repaired?: boolean, replay?: string, pairs?: number }} options */
async function failingPlans(file, { repaired = false, ...options }) {
  const { controllers, ...scenario } = await import(file)
  try {
    await checkConvergence({
      ...{ ...scenario, ...options, server: 'memory' },
      controllers: ({ fakes }) => controllers({ fakes, repaired }),
    })
    return []
  } catch (error) {
    if (error instanceof ConvergenceError)
      return error.report.findings.flatMap(({ plan, otherPlans }) => [plan, ...otherPlans])
    // The repaired controller may not make the write that the plan names.
    if (options.replay) return []
    throw error
  }
}

/** A finding counts only if the repaired controller does not have it too. @param {string} file */
async function planThatFinds(file) {
  for (const replay of await failingPlans(file, { pairs: 0 }))
    if ((await failingPlans(file, { repaired: true, replay })).length === 0) return replay
  return null
}

for (const round of rounds) {
  const folder = join(corpus, `round-${round}`)
  /** @type {Record<string, string | null>} */
  const plans = {}
  for (const name of readdirSync(join(folder, 'buggy')))
    plans[name] = await planThatFinds(join(folder, 'buggy', name))
  writeFileSync(join(folder, 'plans.json'), `${JSON.stringify(plans, null, 2)}\n`)
  const accused = []
  for (const name of readdirSync(join(folder, 'right')))
    if ((await failingPlans(join(folder, 'right', name), {})).length > 0) accused.push(name)
  const missed = Object.keys(plans).filter((name) => !plans[name])
  console.log(
    `Round ${round}: missed ${missed.join(', ') || 'none'}; accused ${accused.join(', ') || 'none'}`,
  )
}
