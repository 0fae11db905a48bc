// Another team's admission webhook. Unlike defineAdmission's, it can match subresources.
import { once } from 'node:events'
import { createServer } from 'node:https'
import { json } from 'node:stream/consumers'
import { ValidatingWebhookConfiguration } from 'evenkeel/kinds'
import { createAuthority } from '../../../dist/testing/certificates.js'
import { listenOnFreePort } from '../../../dist/testing/ports.js'

/** @typedef {{ uid: string, name: string }} Request */

/**
 * Registers a webhook that allows every create and update once `beforeAllowing` is done. While it is down, they fail.
 *
 * @param {import('evenkeel').Client} client
 * @param {{ group: string, resources: string[] }} matches
 * @param {(request: Request) => unknown} [beforeAllowing]
 */
export async function startWebhook(client, { group, resources }, beforeAllowing) {
  const authority = createAuthority()
  const server = createServer(authority.issue('webhook', { hosts: ['127.0.0.1'] }), (incoming, outgoing) => {
    json(incoming)
      .then(async (body) => {
        const { request, ...review } = /** @type {{ request: Request }} */ (body)
        await beforeAllowing?.(request)
        outgoing.setHeader('content-type', 'application/json')
        outgoing.end(JSON.stringify({ ...review, response: { uid: request.uid, allowed: true } }))
      })
      .catch(() => outgoing.destroy())
  })
  const port = await listenOnFreePort(server)
  const configuration = await client.create(ValidatingWebhookConfiguration, {
    metadata: { name: `port-${port}` },
    webhooks: [
      {
        name: 'other.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: { url: `https://127.0.0.1:${port}/`, caBundle: btoa(authority.cert) },
        rules: [{ apiGroups: [group], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources }],
      },
    ],
  })
  const down = () => server.close().closeAllConnections()
  return {
    down,
    up: () => once(server.listen(port, '127.0.0.1'), 'listening'),
    remove: () => client.delete(ValidatingWebhookConfiguration, configuration).finally(down),
  }
}
