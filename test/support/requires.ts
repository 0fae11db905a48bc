import { resolve } from 'node:path'

/**
 * For `describe.skipIf(lacks(...))`. It says why tests are skipped. In CI nothing may skip, so there it throws.
 *
 * @param problem why the test cannot run here, or undefined if it can
 */
export function lacks(problem: string | undefined): boolean {
  if (problem === undefined) return false
  if (process.env.CI === 'true') throw new Error(`Cannot skip under CI=true: ${problem}`)
  console.warn(`SKIPPING TESTS: ${problem}`)
  return true
}

/**
 * For `describe.skipIf(isUnset(...))`, where tests read other projects' files, which are not in this repository.
 * No script can install those, so this skips in CI too.
 */
export function isUnset(variable: string, tests: string): boolean {
  if (!process.env[variable])
    console.warn(`SKIPPING TESTS: ${tests} did not run, since ${variable} is not set.`)
  return !process.env[variable]
}

/** A folder of other projects' samples. */
export const samples = (name: string) => ({
  folder: resolve(process.env.EVENKEEL_TEST_SAMPLES ?? '', name),
  isMissing: isUnset('EVENKEEL_TEST_SAMPLES', "Those that read other projects' samples"),
})
