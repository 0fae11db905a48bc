import { valueAt } from '../../kube/json.js'
import type { Response } from '../../kube/send.js'
import { secondTime } from '../../kube/time.js'
import type { Call } from './call.js'
import { respond } from './encoding.js'
import { NotModelled } from './objects/types.js'
import { target } from './read.js'

/** Answers a TokenRequest. */
export function requestToken(call: Call): Response {
  const { options, request } = call
  const account = target(call)
  const given = (field: string): unknown => valueAt(request.body, ['spec', field])
  if (!options.issueToken || given('boundObjectRef') || Object.keys(given('audiences') ?? {}).length > 0)
    throw new NotModelled('this kind of TokenRequest')
  const expirationSeconds = Number(given('expirationSeconds') ?? 3600)
  const expiresAt = options.clock.now() + expirationSeconds * 1000
  const { name, namespace } = account.metadata
  const status = { token: options.issueToken(account, expiresAt), expirationTimestamp: secondTime(expiresAt) }
  const head = { kind: 'TokenRequest', apiVersion: 'authentication.k8s.io/v1', metadata: { name, namespace } }
  return respond({ ...head, spec: { expirationSeconds }, status }, 201)
}
