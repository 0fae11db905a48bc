/**
 * Checks a git repository out in a pod, before its main container starts.
 *
 * @packageDocumentation
 */
export { checkedOutCommit, checkout, checkoutEnv, type Checkout, type CheckoutOptions } from './checkout.js'
export { checkoutFailure, type CheckoutFailure } from './failure.js'
export { gitSource, gitSourceProblems, type GitSource } from './source.js'
