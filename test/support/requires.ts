/**
 * For `describe.skipIf(lacks(...))`. In CI nothing may skip for want of a program, so there it throws.
 *
 * @param problem why the test cannot run here, or undefined if it can
 */
export function lacks(problem: string | undefined): boolean {
  if (problem !== undefined && process.env.CI === 'true')
    throw new Error(`Cannot skip under CI=true: ${problem}`)
  return problem !== undefined
}
