// OpenAPI does not say whether a 0, a false or an empty text is stored or dropped, nor what stands for an absent field.
// A mutating webhook sees an object after it is decoded and before it is validated, so dry runs to one show both.
import { once } from 'node:events'
import { createServer } from 'node:https'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { load } from '../load.js'

/** @import { Call, Definitions, Entry } from './catalogue.js' */

const label = 'evenkeel.dev/probe'
const configurations = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations'
/** @type {Record<string, unknown>} */
const zeros = { string: '', int32: 0, int64: 0, number: 0, boolean: false, intOrString: 0, quantity: '0' }

/** The empty texts that a webhook configuration keeps. No webhook is called for that kind, so none can show them. */
const keptTexts = ['ServiceReference.path', 'WebhookClientConfig.url']

/** @param {unknown} value @returns {value is Record<string, unknown>} */
const isObject = (value) => typeof value === 'object' && value !== null

/**
 * Adds `zero` to each field that keeps its zero value, and `always` or `null` to each that is written even when absent.
 *
 * @param {Call} call
 * @param {Entry[]} kinds
 * @param {Definitions} definitions
 */
export async function probeZeroValues(call, kinds, definitions) {
  // Without it a pod is refused before the webhook sees it.
  await call('POST', '/api/v1/namespaces/default/serviceaccounts', { metadata: { name: 'default' } })
  const webhook = await startWebhook(call)
  /** What each field came back as, in each place where it was sent as zero, and where it was left out. */
  const [asZero, asAbsent] = [new Observations(definitions), new Observations(definitions)]
  try {
    for (const { apiVersion, kind, plural, namespaced, definition, verbs } of kinds) {
      if (verbs && !verbs.includes('patch')) continue
      const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`
      const path = `${root}${namespaced ? '/namespaces/default' : ''}/${plural}?dryRun=All`
      const metadata = { name: 'probe', labels: { [label]: '' } }
      /** @param {object} fields */
      const decode = (fields) => webhook.decode(path, { ...fields, apiVersion, kind, metadata })
      asZero.add(definition, await decode(sample(definitions, definition, true)))
      for (let depth = 0; depth < 12; depth++) {
        const sent = sample(definitions, definition, false, depth)
        asAbsent.add(definition, await decode(sent), sent)
      }
    }
  } finally {
    await webhook.stop()
  }
  for (const [name, fields] of Object.entries(definitions))
    for (const [field, text] of Object.entries(fields))
      fields[field] = keptTexts.includes(`${name}.${field}`)
        ? `${text} zero`
        : withFlag(text, asZero.of(name, field), asAbsent.of(name, field))
}

/** @param {string} text @param {unknown[]} asZero @param {unknown[]} asAbsent */
function withFlag(text, asZero, asAbsent) {
  const type = typeIn(text)
  // OpenAPI gives a zero as the default of most fields that are always written.
  const plain = text.replace(/ default=(\{\}|""|0|false)$/, '')
  /** @param {unknown} value */
  const isAlways = (value) => asAbsent.length > 0 && asAbsent.every((each) => each === value)
  if (isAlways(null)) return `${plain} null`
  if (plain !== text) return asAbsent.includes(undefined) ? text : `${plain} always`
  if (/^(quantity|intOrString)$/.test(type) && isAlways(zeros[type])) return `${text} always`
  // No webhook is called for the kinds of admission, whose numbers and booleans all keep their zero.
  const keepsZero = asZero.length > 0 ? asZero.includes(zeros[type]) : type !== 'string'
  return type in zeros && keepsZero ? `${text} zero` : text
}

/** @param {string} text */
const typeIn = (text) => text.replace(/ .*/, '')

/**
 * An object with every struct down to some depth, and with every scalar as zero, or else with none.
 *
 * @param {Definitions} definitions
 * @param {string} name
 * @param {boolean} withZeros
 * @returns {Record<string, unknown>}
 */
function sample(definitions, name, withZeros, depth = Infinity) {
  /** @type {Record<string, unknown>} */
  const fields = {}
  for (const [field, text] of Object.entries(definitions[name] ?? {})) {
    const type = typeIn(text)
    const inner = type.replace('[]', '')
    if (withZeros && type in zeros) fields[field] = zeros[type]
    if (!(inner in definitions) || depth === 0 || field === 'managedFields') continue
    const value = sample(definitions, inner, withZeros, depth - 1)
    fields[field] = inner === type ? value : [value]
  }
  return fields
}

class Observations {
  /** @type {Map<string, unknown[]>} */
  #values = new Map()

  /** @param {Definitions} definitions */
  constructor(definitions) {
    this.definitions = definitions
  }

  /** @param {string} name @param {string} field */
  of(name, field) {
    return this.#values.get(`${name} ${field}`) ?? []
  }

  /** Notes each field of an answer that is not in `sent`. @param {string} name @param {unknown} answer @param {unknown} [sent] */
  add(name, answer, sent) {
    if (!isObject(answer)) return
    for (const [field, text] of Object.entries(this.definitions[name] ?? {})) {
      const [value, given] = [answer[field], isObject(sent) ? sent[field] : undefined]
      if (given === undefined) this.#values.set(`${name} ${field}`, [...this.of(name, field), value])
      const inner = typeIn(text).replace('[]', '')
      if (inner in this.definitions && (sent === undefined || given !== undefined))
        this.add(inner, [value].flat()[0], [given].flat()[0])
    }
  }
}

/** A webhook on loopback that refuses each object with the label, and keeps it. @param {Call} call */
async function startWebhook(call) {
  /** @type {typeof import('../../src/base/authority.js')} */
  const { newAuthority } = await load('src/base/authority.ts')
  const authority = newAuthority('probe', Date.now())
  /** @type {unknown} */
  let seen
  const server = createServer(
    authority.issue('probe', { hosts: ['127.0.0.1'] }),
    async (request, response) => {
      const review = /** @type {{ request: { uid: string, object: unknown } }} */ (await json(request))
      seen = review.request.object
      const verdict = { uid: review.request.uid, allowed: false }
      response.setHeader('content-type', 'application/json')
      response.end(JSON.stringify({ ...review, request: undefined, response: verdict }))
    },
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address())
  await call('POST', configurations, {
    metadata: { name: 'probe' },
    webhooks: [
      {
        name: 'probe.evenkeel.dev',
        clientConfig: { url: `https://127.0.0.1:${port}`, caBundle: btoa(authority.cert) },
        rules: [{ operations: ['CREATE'], apiGroups: ['*'], apiVersions: ['*'], resources: ['*'] }],
        objectSelector: { matchLabels: { [label]: '' } },
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
        timeoutSeconds: 30,
      },
    ],
  })
  /** @param {string} path @param {object} object */
  async function decode(path, object) {
    seen = undefined
    await call('POST', path, object)
    return seen
  }
  const first = { metadata: { name: 'probe', labels: { [label]: '' } } }
  for (let tries = 0; !(await decode('/api/v1/namespaces/default/configmaps?dryRun=All', first)); tries++) {
    if (tries === 600) throw new Error('The API server did not call the webhook within a minute.')
    await sleep(100)
  }
  async function stop() {
    await call('DELETE', `${configurations}/probe`)
    server.close().closeAllConnections()
  }
  return { decode, stop }
}
