/**
 * Checks a git repository out in a pod before its main container starts, and pushes the work that was done in it.
 *
 * @packageDocumentation
 */
export {
  checkedOutCommit,
  checkout,
  checkoutEnv,
  clone,
  type Checkout,
  type CheckoutOptions,
  type CloneOptions,
  type GitAuthor,
} from './checkout.js'
export type { GitContainerOptions } from './container.js'
export { checkoutFailure, type CheckoutFailure } from './failure.js'
export { push, pushedCommit, type Push, type PushOptions } from './push.js'
export { gitSource, gitSourceProblems, isBranchName, type GitSource } from './source.js'
