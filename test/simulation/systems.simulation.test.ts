import { systems } from './support/scenarios.js'
import { describeSimulations } from './support/suite.js'

describeSimulations(systems)
