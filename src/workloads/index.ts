/**
 * What Kubernetes' own objects mean: readiness, Jobs, Pods, names and quantities. Every function is pure.
 *
 * @packageDocumentation
 */
export type { Standing } from '../resource/conditions.js'
export { jobFailureOf, jobOutcomeOf } from './jobs.js'
export {
  dnsLabelPattern,
  dnsSubdomainPattern,
  fitLabelValue,
  fitName,
  isDnsSubdomain,
  type FitOptions,
} from './names.js'
export { lastLines } from './output.js'
export {
  disruptionOf,
  escapeForKubelet,
  hasPodEnded,
  isBeingSetUp,
  missingCommandOf,
  startProblemOf,
  type StartProblem,
} from './pods.js'
export { isQuantity, parseQuantity } from './quantity.js'
export { readinessOf } from './readiness.js'
