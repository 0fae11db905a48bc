import { formatDuration } from '../../../base/duration.js'
import { messageOf } from '../../../base/usage-error.js'
import { hasReason } from '../../../failure/api-error.js'
import { classify } from '../../../failure/classify.js'
import { TransientError } from '../../../failure/errors.js'
import type { Client } from '../../../kube/client-types.js'
import { stringifyJson } from '../../../kube/json-text.js'
import { isFields, type Fields } from '../../../kube/json.js'
import { addressOf, keyOf, type KubeObject } from '../../../kube/kind.js'
import type { Clock } from '../../../observe/clock.js'
import type { Logger } from '../../../observe/logger.js'
import { traceFields } from '../../../observe/tracing.js'
import type { AdmissionContext, Operation, UserInfo } from '../../define/admission-types.js'
import type { Route } from '../server.js'
import { decide, type Decision } from './decide.js'
import type { AdmissionWebhook } from './webhooks.js'

export interface AdmissionDeps {
  client: Client
  clock: Clock
  log: Logger
}

/** The API server's AdmissionRequest, as far as it is read. */
type Request = {
  operation: Operation
  namespace?: string
  name?: string
  userInfo?: Partial<UserInfo>
  object?: KubeObject | null
  oldObject?: KubeObject | null
  dryRun?: boolean
}

const isRequest = (request: Fields): request is Request =>
  ['CREATE', 'UPDATE', 'DELETE'].includes(String(request.operation)) &&
  [request.object, request.oldObject].every(
    (object) => !object || (isFields(object) && isFields(object.metadata)),
  )

/** Answers the AdmissionReviews of one webhook. `all` are the manager's webhooks. */
export function admissionRoute(
  webhook: AdmissionWebhook,
  all: readonly AdmissionWebhook[],
  { client, clock, log }: AdmissionDeps,
): Route {
  const { type, name, kind, failurePolicy, timeoutSeconds } = webhook

  function failed(error: unknown, request: Request, warnings: string[]): Fields {
    const object = keyOf({ namespace: request.namespace, name: request.name ?? '' })
    const stack = error instanceof Error && !(error instanceof TransientError) ? error.stack : undefined
    log.error(
      { admission: name, kind: kind.kind, object, error: messageOf(error), stack, ...traceFields() },
      `${type} failed`,
    )
    const hint = hasReason(error, 'Forbidden') ? '. Name each kind that it reads in "reads"' : ''
    const message = `${type} of ${name} failed: ${messageOf(error)}${hint}`
    if (failurePolicy === 'Ignore') return { allowed: true, warnings: [...warnings, oneLine(message)] }
    // A controller whose write is refused with a 503 waits, and spends no attempt.
    return {
      allowed: false,
      warnings,
      status: { code: classify(error).class === 'Transient' ? 503 : 500, message },
    }
  }

  return {
    kind: 'AdmissionReview',
    name: `${type} ${name}`,
    async respond(request, secondsLeft = timeoutSeconds) {
      if (!isRequest(request)) return undefined
      const object = request.operation === 'DELETE' ? request.oldObject : request.object
      if (!object) return undefined
      const warnings: string[] = []
      const timeoutMs = Math.min(secondsLeft, timeoutSeconds) * 1000
      // The answer must reach the server before it gives up.
      const limitMs = timeoutMs - 250
      let cancel = (): void => {}
      const late = new Promise<never>((_, reject) => {
        cancel = clock.after(limitMs, () =>
          reject(new TransientError(`no result within its timeout of ${formatDuration(timeoutMs)}`)),
        )
      })
      try {
        const ctx = contextOf(request, warnings, client, limitMs)
        return responseTo(await Promise.race([decide(webhook, all, object, ctx), late]), warnings)
      } catch (error) {
        return failed(error, request, warnings)
      } finally {
        cancel()
      }
    },
  }
}

/** The server drops a warning that has a control character. */
const oneLine = (text: string): string => text.replace(/\p{Cc}+/gu, ' ')

function contextOf(
  request: Request,
  warnings: string[],
  client: Client,
  timeout: number,
): AdmissionContext<KubeObject> {
  const { operation, namespace, userInfo, oldObject, dryRun = false } = request
  return {
    operation,
    dryRun,
    old: oldObject ?? undefined,
    user: { username: '', groups: [], ...userInfo },
    warn: (message) => void warnings.push(oneLine(message)),
    get: (kind, ref, options) => client.get(kind, addressOf(kind, ref, namespace), { timeout, ...options }),
    list: (kind, options) => client.list(kind, { namespace, timeout, ...options }),
  }
}

function responseTo({ denial, patch = [] }: Decision, warnings: string[]): Fields {
  if (denial) return { allowed: false, warnings, status: { code: 403, reason: 'Forbidden', message: denial } }
  if (patch.length === 0) return { allowed: true, warnings }
  const encoded = Buffer.from(stringifyJson(patch)).toString('base64')
  return { allowed: true, warnings, patchType: 'JSONPatch', patch: encoded }
}
