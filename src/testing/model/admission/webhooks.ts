import { messageOf } from '../../../base/usage-error.js'
import type { ApiStatus } from '../../../failure/api-error.js'
import { parseJson } from '../../../kube/json-text.js'
import { equal, isList } from '../../../kube/json.js'
import type {
  MutatingWebhookConfiguration,
  ValidatingAdmissionPolicy,
  ValidatingAdmissionPolicyBinding,
} from '../../../kube/kinds.js'
import type { Call } from '../call.js'
import { converted } from '../conversion.js'
import { jsonPatched } from '../objects/json-patch.js'
import { scaleType } from '../objects/scale.js'
import { NotModelled, type ResourceType, type Stored } from '../objects/types.js'
import { admitted } from '../objects/write.js'
import { forbidden, internalError, refusal } from '../statuses.js'
import type { Steps } from '../steps.js'
import { askWebhook } from '../webhook-call.js'
import { nameOf, type Attempt } from './attempt.js'
import { holds } from './match-conditions.js'
import { admissionGroup, matchedType } from './matching.js'
import { admissionRequest } from './request.js'

type Webhook = NonNullable<MutatingWebhookConfiguration['webhooks']>[number]

interface AdmissionResponse {
  uid?: string
  allowed?: boolean
  status?: ApiStatus
  patch?: string
  warnings?: string[]
}

const webhooksOf = ({ store }: Call, kind: 'mutating' | 'validating'): Webhook[] =>
  store
    .list(`${kind}webhookconfigurations.${admissionGroup}`)
    .flatMap(({ webhooks = [] }) => webhooks as Webhook[])

/** A webhook that asks for it is called once more if a later one has changed the object. */
export function* callMutatingWebhooks(call: Call, attempt: Attempt): Steps<Stored | undefined> {
  const webhooks = webhooksOf(call, 'mutating')
  let { object } = attempt
  if (webhooks.length === 0) return object
  const called: Webhook[] = []
  const outdated = new Set<Webhook>()
  for (const isRepeat of [false, true]) {
    for (const webhook of webhooks) {
      if (isRepeat && !outdated.has(webhook)) continue
      const answer = yield* consult(call, webhook, { ...attempt, object })
      if (!answer) continue
      const next = object && (yield* patched(call, webhook, answer, object))
      if (!equal(next, object)) for (const earlier of called) outdated.add(earlier)
      if (webhook.reinvocationPolicy === 'IfNeeded') called.push(webhook)
      object = next
    }
  }
  return object
}

/** A real server calls them all at once, so each is called even if another refuses. */
export function* callValidatingWebhooks(call: Call, attempt: Attempt): Steps<void> {
  const refusals: unknown[] = []
  for (const webhook of webhooksOf(call, 'validating')) {
    try {
      yield* consult(call, webhook, attempt)
    } catch (error) {
      refusals.push(error)
    }
  }
  if (refusals.length > 0) throw refusals[0]
}

export function checkPolicies(call: Call, attempt: Attempt): void {
  const { store } = call
  for (const binding of store.list(`validatingadmissionpolicybindings.${admissionGroup}`)) {
    const { policyName = '', matchResources = {} } =
      (binding as Stored & ValidatingAdmissionPolicyBinding).spec ?? {}
    const policy = store.get(`validatingadmissionpolicies.${admissionGroup}`, undefined, policyName)
    const constraints = (policy as ValidatingAdmissionPolicy | undefined)?.spec?.matchConstraints
    const rules = constraints?.resourceRules
    if (
      matchedType(call, { ...constraints, rules }, attempt) &&
      matchedType(call, { ...matchResources, rules }, attempt)
    )
      throw new NotModelled(`the ValidatingAdmissionPolicy ${policyName}`)
  }
}

interface Answer {
  /** The version that the webhook asked for, and the object in it. */
  type: ResourceType
  object: Stored | undefined
  patch: string | undefined
}

/** Gives nothing if the webhook does not match, or fails and may be ignored. Throws if it refuses. */
function* consult(call: Call, webhook: Webhook, attempt: Attempt): Steps<Answer | undefined> {
  const type = matchedType(call, webhook, attempt)
  if (!type) return undefined
  const isScale = call.route.subresource === 'scale'
  function* shown(object: Stored | undefined): Steps<Stored | undefined> {
    return object && type && type !== call.type && !isScale ? yield* converted(call, object, type) : object
  }
  const [object, oldObject] = [yield* shown(attempt.object), yield* shown(attempt.oldObject)]
  const request = admissionRequest(call, type, { operation: attempt.operation, object, oldObject })
  const isIgnored = webhook.failurePolicy === 'Ignore'
  const verdict = holds(webhook.matchConditions ?? [], request)
  if (verdict instanceof Error && !isIgnored) throw forbidden(call.type, nameOf(attempt), verdict.message)
  if (verdict !== true) return undefined

  let response: AdmissionResponse
  try {
    const review = { kind: 'AdmissionReview', apiVersion: 'admission.k8s.io/v1', request }
    response = yield* askWebhook<AdmissionResponse>(call.options, webhook, review)
  } catch (error) {
    if (isIgnored) return undefined
    throw internalError(
      `failed calling webhook "${webhook.name}": failed to call webhook: ${messageOf(error)}`,
    )
  }
  for (const warning of response.warnings ?? []) call.request.onWarning?.(warning)
  if (!response.allowed) throw denial(webhook, response.status)
  return { type: isScale ? scaleType : type, object, patch: response.patch }
}

function denial({ name }: Webhook, status: ApiStatus = {}): Error {
  const why = status.message || status.reason
  const message = `admission webhook "${name}" denied the request${why ? `: ${why}` : ' without explanation'}`
  const error = refusal({ ...status, code: Math.max(status.code ?? 0, 400), message })
  return Object.assign(error, { reason: status.reason ?? '' })
}

function* patched(call: Call, webhook: Webhook, answer: Answer, unpatched: Stored): Steps<Stored> {
  const { type, object, patch } = answer
  const operations = patch && parseJson(Buffer.from(patch, 'base64').toString())
  if (!object || !isList(operations) || operations.length === 0) return unpatched
  let result: Stored
  try {
    result = admitted(type, object, jsonPatched(object, operations))
  } catch (error) {
    if (error instanceof NotModelled) throw error
    throw internalError(`the patch of webhook "${webhook.name}" does not apply: ${messageOf(error)}`)
  }
  return type === call.type || type === scaleType ? result : yield* converted(call, result, call.type)
}
