// Questions about who may do what. Their answers are not stored.
import type { Response } from '../../kube/send.js'
import type { Call, User } from './call.js'
import { respond } from './encoding.js'
import { NotModelled } from './objects/types.js'
import { isAllowed, rulesOf, type Access } from './rbac.js'
import type { Store } from './store.js'

interface Spec {
  user?: string
  groups?: string[]
  namespace?: string
  resourceAttributes?: Access
  nonResourceAttributes?: Access
}

const allowed = (store: Store, user: User, spec: Spec): object => ({
  allowed: isAllowed(store, user, spec.resourceAttributes ?? spec.nonResourceAttributes ?? { verb: '' }),
})

const allowedToOther = (store: Store, _: User, spec: Spec): object =>
  allowed(store, { username: spec.user ?? '', groups: spec.groups ?? [] }, spec)

function rules(store: Store, user: User, { namespace }: Spec): object {
  const all = rulesOf(store, user, namespace)
  return {
    resourceRules: all.filter((rule) => rule.resources),
    nonResourceRules: all.filter((rule) => rule.nonResourceURLs),
    incomplete: false,
  }
}

const answers: Record<string, (store: Store, user: User, spec: Spec) => object> = {
  LocalSubjectAccessReview: allowedToOther,
  SubjectAccessReview: allowedToOther,
  SelfSubjectAccessReview: allowed,
  SelfSubjectRulesReview: rules,
  SelfSubjectReview: (_, userInfo) => ({ userInfo }),
}

/** Answers the creation of a kind that is never stored. */
export function review({ store, user, type: { kind, apiVersion }, request }: Call): Response {
  const answer = answers[kind]
  if (!answer) throw new NotModelled(`the kind ${kind}`)
  const { spec }: { spec?: Spec } = request.body ?? {}
  return respond({ kind, apiVersion, metadata: {}, spec, status: answer(store, user, spec ?? {}) }, 201)
}
