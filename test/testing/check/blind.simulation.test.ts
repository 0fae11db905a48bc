// Controllers that a model wrote from public bug reports, with no knowledge of the check. bench/check/blind.js scores them.
import { checkConvergence } from 'evenkeel/testing'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { exhaustive } from '../../support/tier.js'

const corpus = join(import.meta.dirname, 'blind')
// It ends as Failed when it is interrupted. That is meant, and the check cannot tell it from a false failure.
const accused = ['one-shot-backup.js']

async function findingsIn(file, options?) {
  const { controllers, ...scenario } = await import(join(corpus, file))
  const report = await checkConvergence({
    ...{ ...scenario, ...options, server: 'memory' },
    controllers: ({ fakes }) => controllers({ fakes }),
  }).catch((error) => error.report ?? Promise.reject(error))
  return report.findings.map(({ plan }) => plan)
}

describe.for(readdirSync(corpus).slice(exhaustive ? 0 : -2))('%s', (round) => {
  const plans = JSON.parse(readFileSync(join(corpus, round, 'plans.json'), 'utf8'))

  test.for(Object.keys(plans).filter((name) => plans[name]))('finds the bug of %s', async (name) => {
    expect(await findingsIn(`${round}/buggy/${name}`, { replay: plans[name] })).toEqual([plans[name]])
  })

  const right = readdirSync(join(corpus, round, 'right')).filter((name) => !accused.includes(name))
  test.for(right)('does not accuse %s', async (name) => {
    const faults = exhaustive ? undefined : ['edited', 'changed-input', 'late']
    expect(await findingsIn(`${round}/right/${name}`, { faults })).toEqual([])
  })
})
