// A run's admissions and converters, which the model calls with no server between them.
import type { Client } from '../../../kube/client-types.js'
import { parseJson, stringifyJson } from '../../../kube/json-text.js'
import { fieldOf, isFields, isList, type Fields } from '../../../kube/json.js'
import type { Clock } from '../../../observe/clock.js'
import { createLogger } from '../../../observe/logger.js'
import { resourcesOf, type Definition } from '../../../runtime/define/definitions.js'
import type { WebhookSite } from '../../../runtime/define/webhook-site.js'
import { admissionRoutes } from '../../../runtime/webhooks/admission/review.js'
import { namespaceRequirements } from '../../../runtime/webhooks/admission/scope.js'
import { admissionWebhooks } from '../../../runtime/webhooks/admission/webhooks.js'
import { conversionRoute } from '../../../runtime/webhooks/conversion/review.js'
import { configurationsOf } from '../../../runtime/webhooks/registration/manifests.js'
import type { WebhookClientConfig } from '../../model/options.js'
import { CannotSimulate } from '../../simulation/simulation.js'

const url = new URL('https://check.invalid')
const site: WebhookSite = {
  service: { namespace: 'default', name: 'check' },
  url,
  configuration: 'check.default',
  secret: undefined,
}
const log = createLogger({ level: 'silent' })

export async function registerWebhooks(admin: Client, definitions: readonly Definition[]): Promise<void> {
  for (const { kind, webhooks } of configurationsOf(admissionWebhooks(definitions), site))
    if (webhooks.length > 0) await admin.create(kind, { metadata: { name: site.configuration }, webhooks })
}

export async function answer(
  { definitions, client, clock }: { definitions: readonly Definition[]; client: Client; clock: Clock },
  config: WebhookClientConfig,
  review: object,
): Promise<object> {
  // The user's code may change what it is given.
  const request = parseJson(stringifyJson(fieldOf(review, 'request')))
  if (!isFields(request)) throw new Error('The review has no request')
  const answered = (response: Fields | undefined) => ({
    ...review,
    request: undefined,
    response: { uid: request.uid, ...response },
  })
  if (isList(request.objects)) {
    const objects = request.objects.map((object) => Buffer.from(stringifyJson(object)))
    const response = await conversionRoute(resourcesOf(definitions), clock, log).respond({
      ...request,
      objects,
    })
    const converted = response?.convertedObjects
    return answered({
      ...response,
      convertedObjects: isList(converted) ? converted.map(String).map(parseJson) : [],
    })
  }
  const route = admissionRoutes(admissionWebhooks(definitions), {
    client,
    clock,
    log,
    namespacesOf: (webhook) => namespaceRequirements(webhook, site, []),
  }).get(config.url?.slice(url.origin.length) ?? '')
  if (!route) throw new CannotSimulate('the scenario has a webhook that its controllers do not serve')
  return answered(await route.respond(request))
}
