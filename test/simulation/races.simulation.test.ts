import { races } from './support/races.js'
import { describeSimulations } from './support/suite.js'

describeSimulations(races)
