import { createManager, defineAdmission, defineController } from 'evenkeel'
import { Namespace, Pod, ValidatingWebhookConfiguration } from 'evenkeel/kinds'
import { expect, test } from 'vitest'
import { manifestsFor } from '../../src/cli/manifests/objects.js'
import { webhookSite } from '../../src/runtime/define/webhook-site.js'
import { admissionWebhooks } from '../../src/runtime/webhooks/admission/webhooks.js'
import { configurationsOf } from '../../src/runtime/webhooks/registration/manifests.js'
import { caches } from './support.js'

const validate = () => undefined

test.each([
  [Pod, {}, 'give it mutate, validate or both'],
  [Pod, { validate, name: 'No Caps' }, 'name must be'],
  [Pod, { validate, timeout: '31s' }, `from '1s' to '30s'`],
  [Pod, { validate, failurePolicy: 'ignore' }, 'failurePolicy must be'],
  [Pod, { validate, operations: ['PATCH'] }, 'operations must be'],
  [Pod, { mutate() {}, operations: ['CREATE', 'DELETE'] }, 'DELETE needs validate'],
  [Pod, { mutate() {}, validate, operations: ['DELETE'] }, 'mutate is never called'],
  [Pod, { validate, selector: 'a in' }, 'Bad label selector'],
  [Pod, { validate, matchConditions: ['true'] }, 'matchConditions must be'],
  [Pod, { validator: validate }, 'there is no option "validator"'],
  [ValidatingWebhookConfiguration, { validate }, 'never calls a webhook for this kind'],
])('a mistake is refused when it is defined (%#)', (kind, options, message) => {
  expect(() => defineAdmission(kind, options)).toThrow(message)
})

test('two admissions cannot have one name', () => {
  const controllers = [Pod, Namespace].map((kind) => defineAdmission(kind, { name: 'policy', validate }))
  expect(() => createManager({ controllers })).toThrow('Two admissions are named policy')
})

const manifests = (definitions, more = {}) =>
  manifestsFor(definitions, { name: 'shop', namespace: 'ops', leaderElection: true, ...more })

test.each([
  [Pod, undefined, ['kube-system', 'ops']],
  [Pod, { team: 'a' }, ['kube-system', 'ops']],
  [Pod, 'kubernetes.io/metadata.name in (ops,web)', ['kube-system']],
  [Pod, {}, undefined],
  [caches().Cache, undefined, undefined],
])(
  'the namespaces that a dead webhook could lock are exempt unless asked for (%#)',
  (kind, namespaceSelector, exempt) => {
    const definitions = [defineAdmission(kind, { validate, namespaceSelector })]
    const site = webhookSite(definitions, {}, { namespace: 'ops', name: 'shop' })
    const webhook = configurationsOf(admissionWebhooks(definitions), site)[1].webhooks.at(-1)
    expect(
      webhook.namespaceSelector?.matchExpressions.find(({ operator }) => operator === 'NotIn')?.values,
    ).toEqual(exempt)
  },
)

test('every permission for webhooks names its object, and a plain controller gets none', () => {
  const rulesOf = (definitions) =>
    manifests(definitions)
      .flatMap(({ rules = [] }) => rules)
      .filter(({ resources }) => /webhook|customresource|secrets|services/.test(resources.join()))
  const { Cache } = caches()
  expect(
    rulesOf([defineController(Cache, { reconcile() {} })]).map(({ resourceNames }) => resourceNames),
  ).toEqual([['shop.ops'], [`caches.${Cache.group}`], ['shop-webhook-tls'], ['shop']])
  expect(rulesOf([defineController(caches({ versions: ['v0'] }).Cache, { reconcile() {} })])).toEqual([])
})

test('the manifests hold no configuration, so to apply or replace them takes no webhook away', () => {
  const kinds = manifests([defineAdmission(Pod, { validate })]).map(({ kind }) => kind)
  expect(kinds).toContain('Service')
  expect(kinds).not.toContain(ValidatingWebhookConfiguration.kind)
})

test.each([
  [{ url: 'http://127.0.0.1:9443' }, 'Write https://HOST:PORT'],
  [{ url: 'https://127.0.0.1/hooks' }, 'no user, path or query'],
  [{ service: 'shop' }, 'Write NAMESPACE/NAME'],
  [{ address: '9443' }, 'Use :PORT'],
])('a bad place for webhooks is refused (%#)', (webhooks, message) => {
  expect(() => manifests([defineAdmission(Pod, { validate })], { webhooks })).toThrow(message)
})
