import type { ModelOptions, WebhookClientConfig } from './options.js'
import { awaited, type Steps } from './steps.js'

/** Sends a review to a webhook, and gives the `response` of the one that comes back. It throws if there is none. */
export function* askWebhook<Answer extends { uid?: string }>(
  { callWebhook, clock, id }: ModelOptions,
  { clientConfig, timeoutSeconds = 30 }: { clientConfig: WebhookClientConfig; timeoutSeconds?: number },
  review: { apiVersion: string; kind: string; request: object },
): Steps<Answer> {
  if (!callWebhook) throw new Error('connection refused')
  const uid = id()
  const answered = new Promise<{ response?: Answer }>((resolve, reject) => {
    const giveUp = (): void => reject(new Error('context deadline exceeded'))
    const cancel = clock.after(timeoutSeconds * 1000, giveUp, 'timeout')
    callWebhook(clientConfig, { ...review, request: { uid, ...review.request } }, timeoutSeconds)
      .finally(cancel)
      .then(resolve, reject)
  })
  const { response } = yield* awaited(answered)
  if (!response) throw new Error('webhook response was absent')
  if (response.uid !== uid) throw new Error(`expected response.uid="${uid}", got "${response.uid ?? ''}"`)
  return response
}
