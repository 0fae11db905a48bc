import { formatDuration } from '../../../base/duration.js'
import { messageOf } from '../../../base/usage-error.js'
import { hasReason } from '../../../failure/api-error.js'
import { classify } from '../../../failure/classify.js'
import { TransientError } from '../../../failure/errors.js'
import type { Client } from '../../../kube/client-types.js'
import { stringifyJson } from '../../../kube/json-text.js'
import type { Fields } from '../../../kube/json.js'
import { addressOf, keyOf } from '../../../kube/kind.js'
import { compileSelector } from '../../../kube/selector.js'
import type { Clock } from '../../../observe/clock.js'
import type { Logger } from '../../../observe/logger.js'
import { traceFields } from '../../../observe/tracing.js'
import { holdsFolded, tooDeep } from '../deep-parts.js'
import type { Route } from '../server.js'
import { withoutBindingsResource } from './binding.js'
import { changeIn, type Reader } from './change.js'
import type { Context, Decision } from './decide.js'
import { jsonPatch } from './json-patch.js'
import { MissingPermission, throwIfNotPermitted } from './missing-permission.js'
import { isRequest, type Request } from './request.js'
import { isFor, type Requirements } from './scope.js'
import { isRulesCheck } from './stored-rules.js'
import { pathOf, type AdmissionWebhook } from './webhooks.js'

export interface AdmissionDeps {
  client: Client
  clock: Clock
  log: Logger
  namespacesOf: (webhook: AdmissionWebhook) => Requirements
}

/**
 * The routes of these webhooks, by path. During a rollout, a call may be for an admission that only another release
 * has, or has under that name. It is then answered by those of ours that the request is for, which may be none.
 */
export function admissionRoutes(all: readonly AdmissionWebhook[], deps: AdmissionDeps): Map<string, Route> {
  const route = (type: AdmissionWebhook['type'], named?: AdmissionWebhook): Route => ({
    kind: 'AdmissionReview',
    name: `${type} ${named?.name ?? '*'}`,
    respond(sent, secondsLeft) {
      if (!isRequest(sent) || !(sent.operation === 'DELETE' ? sent.oldObject : sent.object)) return undefined
      const request = withoutBindingsResource(sent)
      if (isRulesCheck(request)) return { allowed: true }
      const applies = (webhook: AdmissionWebhook) => isFor(webhook, deps.namespacesOf(webhook), request)
      const chosen =
        named && applies(named) !== false
          ? [named]
          : all.filter((each) => each.type === type && applies(each))
      return review(chosen, request, secondsLeft, deps)
    },
  })
  return new Map([
    ...all.map((each) => [pathOf(each), route(each.type, each)] as const),
    ...(['mutate', 'validate'] as const).map((type) => [`/${type}/*`, route(type)] as const),
  ])
}

async function review(
  webhooks: readonly AdmissionWebhook[],
  request: Request,
  secondsLeft = Infinity,
  deps: AdmissionDeps,
): Promise<Fields> {
  const warnings: string[] = []
  const warn = (message: string): void => void warnings.push(oneLine(message))
  let { object } = request
  for (const webhook of webhooks) {
    const timeoutMs = Math.min(secondsLeft, webhook.timeoutSeconds) * 1000
    try {
      const { denial, mutated } = await within(timeoutMs, deps.clock, (limitMs) =>
        call(webhook, { ...request, object }, warn, deps.client, limitMs),
      )
      if (denial)
        return { allowed: false, warnings, status: { code: 403, reason: 'Forbidden', message: denial } }
      object = mutated ?? object
    } catch (error) {
      const message = reportFailure(webhook, request, error, deps.log)
      // A controller whose write is refused with a 503 waits, and spends no attempt.
      const code = classify(error).class === 'Transient' ? 503 : 500
      if (webhook.failurePolicy === 'Fail' && !(error instanceof MissingPermission))
        return { allowed: false, warnings, status: { code, message } }
      warn(message)
    }
  }
  const patch = jsonPatch(request.object, object)
  if (patch.length === 0) return { allowed: true, warnings }
  const encoded = Buffer.from(stringifyJson(patch)).toString('base64')
  return { allowed: true, warnings, patchType: 'JSONPatch', patch: encoded }
}

/** Its `mutated` is what the request should hold. */
async function call(
  webhook: AdmissionWebhook,
  request: Request,
  warn: Context['warn'],
  client: Client,
  timeout: number,
): Promise<Decision> {
  const { namespace, userInfo } = request
  const get: Reader['get'] = (kind, ref, options) =>
    client.get(kind, addressOf(kind, ref, namespace), { timeout, ...options })
  const change = await changeIn(request, webhook.kind, { get }).catch((error: unknown) => {
    throwIfNotPermitted(error)
    throw error
  })
  if (!change) return {}
  const { operation, object, old, dryRun } = change
  const selector = compileSelector(webhook.handlers.selector)
  if (![object, old].some((each) => each && selector.matches(each.metadata.labels))) return {}
  if (operation !== 'DELETE' && holdsFolded(object)) throw new Error(tooDeep)
  const ctx: Context = {
    ...{ operation, dryRun, old, warn, get },
    user: { username: '', groups: [], ...userInfo },
    list: (kind, options) => client.list(kind, { namespace, timeout, ...options }),
  }
  const { denial, mutated } = await webhook.decide({ request, change, ctx, client, timeoutMs: timeout })
  return { denial, mutated: mutated && change.requestFor(mutated) }
}

async function within<T>(timeoutMs: number, clock: Clock, work: (limitMs: number) => Promise<T>): Promise<T> {
  // The answer must reach the server before it gives up.
  const limitMs = timeoutMs - 250
  let cancel = (): void => {}
  const late = new Promise<never>((_, reject) => {
    cancel = clock.after(limitMs, () =>
      reject(new TransientError(`no result within its timeout of ${formatDuration(timeoutMs)}`)),
    )
  })
  try {
    return await Promise.race([work(limitMs), late])
  } finally {
    cancel()
  }
}

/** Logs it, and returns the message for the user. */
function reportFailure(
  { type, name, kind }: AdmissionWebhook,
  request: Request,
  error: unknown,
  log: Logger,
): string {
  const object = keyOf({ namespace: request.namespace, name: request.name ?? '' })
  const stack = error instanceof Error && !(error instanceof TransientError) ? error.stack : undefined
  log.error(
    { admission: name, kind: kind.kind, object, error: messageOf(error), stack, ...traceFields() },
    `${type} failed`,
  )
  const hint = hasReason(error, 'Forbidden') ? '. Name each kind that it reads in "reads"' : ''
  return `${type} of ${name} failed: ${messageOf(error)}${hint}`
}

/** The server drops a warning that has a control character. */
const oneLine = (text: string): string => text.replace(/\p{Cc}+/gu, ' ')
