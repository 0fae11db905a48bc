import { expect, test } from 'vitest'
import { checked } from './support/guarantees.js'
import { examples } from './support/scenarios.js'
import { describeSimulations } from './support/suite.js'

describeSimulations(examples)

test('those simulations have put each guarantee to the test', () => {
  expect([...checked.keys()].sort()).toEqual([1, 2, 3, 4, 5, 6, 7, 8])
})
