// Admission, in the order of a real server with its default plug-ins.
import { equal } from '../../../kube/json.js'
import type { Call } from '../call.js'
import type { Stored } from '../objects/types.js'
import { admitted } from '../objects/write.js'
import type { Steps } from '../steps.js'
import type { Attempt } from './attempt.js'
import { withClaimDefaults } from './claims.js'
import { refuseEscalation } from './escalation.js'
import { checkLifecycle } from './lifecycle.js'
import { checkLimits, withDefaultLimits } from './limit-range.js'
import { checkPodSecurity, withKeptPodDefaults, withPodDefaults } from './pods.js'
import { chargeQuota } from './quota.js'
import { callMutatingWebhooks, callValidatingWebhooks, checkPolicies } from './webhooks.js'

/** Gives the object as the mutating plug-ins and webhooks leave it. */
export function mutated(call: Call, attempt: Attempt & { object: Stored }): Steps<Stored>
export function mutated(call: Call, attempt: Attempt): Steps<Stored | undefined>
export function* mutated(call: Call, attempt: Attempt): Steps<Stored | undefined> {
  if (call.options.isPartial) return attempt.object
  checkLifecycle(call, attempt)
  const given = byPlugIns(call, attempt)
  const object = yield* callMutatingWebhooks(call, { ...attempt, object: given })
  // The plug-ins run again after a webhook's change, so that a container which it added gets its token too.
  return equal(object, given) ? object : byPlugIns(call, { ...attempt, object })
}

function byPlugIns(call: Call, attempt: Attempt): Stored | undefined {
  let { object } = attempt
  if (object && attempt.operation === 'CREATE') {
    if (call.resource === 'pods') object = withPodDefaults(call, withDefaultLimits(call, object))
    else object = withClaimDefaults(call, object)
    if (attempt.object && object !== attempt.object) object = admitted(call.type, attempt.object, object)
  }
  if (object && attempt.operation === 'UPDATE' && call.resource === 'pods' && !call.route.subresource)
    object = withKeptPodDefaults(object, attempt.oldObject)
  return object
}

export function* validate(call: Call, attempt: Attempt): Steps<void> {
  if (call.options.isPartial) return
  refuseEscalation(call, attempt)
  checkLimits(call, attempt)
  checkPodSecurity(call, attempt)
  checkPolicies(call, attempt)
  yield* callValidatingWebhooks(call, attempt)
  chargeQuota(call, attempt)
}
