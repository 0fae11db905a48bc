// The calls that an API server makes: to webhooks, and to a kubelet for a log.
import { request, type RequestOptions } from 'node:https'
import { text } from 'node:stream/consumers'
import { messageOf } from '../../base/usage-error.js'
import { parseJson, stringifyJson } from '../../kube/json-text.js'
import { isFields } from '../../kube/json.js'
import type { Node, Pod } from '../../kube/kinds.js'
import { withQuery } from '../../kube/paths.js'
import type { Response } from '../../kube/send.js'
import type { Stored } from '../model/objects/types.js'
import type { WebhookClientConfig } from '../model/options.js'
import { builtInType } from '../model/served.js'
import { notFound, refusal, storageError } from '../model/statuses.js'
import type { Store } from '../model/store.js'

const exchange = (url: string, options: RequestOptions, body?: string): Promise<Response> =>
  new Promise((resolve, reject) => {
    // With a connection of its own, no call meets one that the other side is closing.
    request(url, { ...options, agent: false }, (response) => {
      text(response).then((body) => resolve({ code: response.statusCode ?? 0, body }), reject)
    })
      .on('error', reject)
      .end(body)
  })

export async function callWebhook(
  store: Store,
  { url, service, caBundle }: WebhookClientConfig,
  review: object,
  timeoutSeconds: number,
): Promise<object> {
  const base =
    url ?? `https://${service?.name}.${service?.namespace}.svc:${service?.port ?? 443}${service?.path ?? '/'}`
  const target = `${base}?timeout=${timeoutSeconds}s`
  const fail = (why: string): never => {
    throw new Error(`Post "${target}": ${why}`)
  }
  // No pod runs here, so nothing is behind a Service.
  if (service && store.get('services', service.namespace, service.name))
    fail(`no endpoints available for service "${service.name}"`)
  else if (service) fail(`service "${service.name}" not found`)
  const options = {
    method: 'POST',
    headers: { 'content-type': 'application/json', accept: 'application/json' },
    ca: caBundle ? Buffer.from(caBundle, 'base64') : undefined,
    signal: AbortSignal.timeout(timeoutSeconds * 1000),
  }
  const { code, body } = await exchange(target, options, stringifyJson(review)).catch((error: unknown) =>
    fail(messageOf(error).replace(/^connect ECONNREFUSED (.*)/, 'dial tcp $1: connect: connection refused')),
  )
  const answer = code < 300 ? parseJson(body) : undefined
  return isFields(answer) ? answer : fail(`the webhook responded with ${code}`)
}

export async function readLog(
  store: Store,
  pod: Stored,
  container: string,
  { tailLines, limitBytes, previous }: Readonly<Record<string, string>>,
): Promise<string> {
  const { metadata, spec } = pod as Stored & Pod
  const node = store.get('nodes', undefined, spec?.nodeName ?? '') as Node | undefined
  if (!node) throw notFound(builtInType('nodes'), spec?.nodeName ?? '')
  const address = node.status?.addresses?.find(({ type }) => type === 'InternalIP')?.address
  const port = node.status?.daemonEndpoints?.kubeletEndpoint?.Port
  if (!address || !port)
    throw storageError(`the node ${node.metadata.name} has no address and port for its kubelet`)
  const path = `/containerLogs/${metadata.namespace}/${metadata.name}/${container}`
  const url = `https://${address}:${port}${withQuery(path, { tailLines, limitBytes, previous })}`
  // By default a real server does not check a kubelet's certificate either.
  const { code, body } = await exchange(url, { rejectUnauthorized: false }).catch((error: unknown) => {
    throw storageError(`Get "${url}": ${messageOf(error)}`)
  })
  if (code >= 300) throw refusal({ code, message: body })
  return body
}
