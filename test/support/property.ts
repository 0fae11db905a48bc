import fc from 'fast-check'

/** Checks a property with a fixed seed, so that a failure comes back on every run. */
export const holds = <T>(property: fc.IRawProperty<T>, numRuns = 300) =>
  fc.assert(property, { seed: 1, numRuns })
