// Every feature, in the order in which their hooks are called. No other file imports one.
// These three put stored objects right, so they come before anything that can end a reconcile.
import './by-label/index.js'
import './rename.js'
import './owner-record.js'
import './pause.js'
import './bounded-retry.js'
import './recorded-wait.js'
import './budget.js'
// An object gets no finalizer until it has its slots.
import './limits.js'
import './finalizer.js'
import './outside/index.js'
import './missed-cleanup.js'
// An inherited child can be pruned, and an old child may hold what its replacement needs to get ready.
import './take-over.js'
import './prune.js'
import './release-target.js'
import './stuck-pods.js'
import './readiness.js'

export { featuresFor, loadEveryFeature } from './registry.js'
