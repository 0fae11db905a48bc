// Spans, as the real OpenTelemetry SDK records them.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api'
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node'
import { beforeEach, expect, onTestFinished, test } from 'vitest'
import { CapacityError, createClient, defineAdmission, TerminalError } from 'evenkeel'
import { ConfigMap, Secret } from 'evenkeel/kinds'
import { faults } from 'evenkeel/testing'
import { describeRequest } from '../../src/kube/traced.js'
import { formatKubeconfig } from '../../src/testing/kubeconfig.js'
import { gate, publish, widgetScene } from '../runtime/support.js'

const exporter = new InMemorySpanExporter()
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register()
const tracer = trace.getTracer('test')
beforeEach(() => exporter.reset())

const named = (name: string) => exporter.getFinishedSpans().filter((span) => span.name === name)
const reconciles = () => named('reconcile widget')
const childrenOf = (parent) =>
  exporter.getFinishedSpans().filter((span) => span.parentSpanContext?.spanId === parent.spanContext().spanId)
const treeOf = (span) => [span.name, ...childrenOf(span).map(treeOf)]

test("a reconcile is a trace of its own, with its requests and the user's spans under it", async () => {
  const t = await widgetScene()
  const both = gate()
  let arrived = 0
  await t.run({
    reconcile: (widget, ctx) =>
      tracer.startActiveSpan(`render ${widget.metadata.name}`, async (span) => {
        if (++arrived === 2) both.open()
        await both.pass()
        ctx.log.info('Rendering')
        return publish(widget, ctx).finally(() => span.end())
      }),
  })
  await Promise.all([t.add('a'), t.add('b')])
  await expect.poll(reconciles).toHaveLength(2)

  for (const name of ['a', 'b']) {
    const span = reconciles().find(({ attributes }) => attributes['evenkeel.object.name'] === name)
    const { traceId, spanId } = span.spanContext()
    const line = t.logs.find(({ msg, object }) => msg === 'Rendering' && object === `${t.namespace}/${name}`)
    expect(treeOf(span)).toEqual([
      'reconcile widget',
      [`render ${name}`, ['PATCH configmaps']],
      ['PATCH widgets/status'],
    ])
    expect([span.parentSpanContext, span.status.code]).toEqual([undefined, SpanStatusCode.UNSET])
    expect(span.attributes).toEqual({
      'k8s.namespace.name': t.namespace,
      'evenkeel.controller': 'widget',
      'evenkeel.object.kind': 'Widget',
      'evenkeel.object.name': name,
      'evenkeel.reconcile.id': line.reconcileID,
      'evenkeel.reconcile.trigger': 'event',
      'evenkeel.reconcile.queue_wait_ms': expect.any(Number),
      'evenkeel.reconcile.result': 'success',
    })
    expect(line).toMatchObject({ trace_id: traceId, span_id: spanId })
    expect(childrenOf(span)[1]).toMatchObject({
      kind: SpanKind.CLIENT,
      attributes: {
        'http.request.method': 'PATCH',
        'http.response.status_code': 200,
        'url.full': expect.stringMatching(new RegExp(`/widgets/${name}/status$`)),
      },
    })
  }
})

test('tracing writes nothing', async () => {
  const t = await widgetScene()
  const first = await t.run()
  await t.add()
  await t.is('Ready')
  await first.stop()
  await t.run()
  await expect.poll(reconciles).toHaveLength(2)
  await t.quiet()
  expect(t.writes()).toEqual(['apply configmaps a', 'apply widgets/status a'])
  expect(reconciles()[1].attributes['evenkeel.reconcile.trigger']).toBe('startup')
  const { traceId } = reconciles()[0].spanContext()
  const [write] = t.proxy.requests({ verb: 'apply', resource: 'configmaps' })
  expect(JSON.stringify([write.body, await t.get()])).not.toContain(traceId)
})

test.each([
  ['Retriable', new Error('the registry is down'), SpanStatusCode.ERROR],
  ['Terminal', new TerminalError('the registry is down'), SpanStatusCode.ERROR],
  ['Capacity', new CapacityError('full'), SpanStatusCode.UNSET],
])('a reconcile that ends with a %s error has that class', async (errorClass, error, code) => {
  const t = await widgetScene()
  await t.run({ reconcile: () => Promise.reject(error) })
  await t.add()
  await expect.poll(reconciles).toHaveLength(1)
  const [{ attributes, status }] = reconciles()
  expect([attributes['evenkeel.failure.class'], status.code, status.message]).toEqual([
    errorClass,
    code,
    code === SpanStatusCode.ERROR ? error.message : undefined,
  ])
})

test('a conflict fails no span, and an outage only that of its request', async () => {
  const t = await widgetScene()
  await t.run()
  t.proxy.inject({ resource: 'configmaps', verb: 'apply' }, faults.unavailable(), { times: 1 })
  t.proxy.inject({ subresource: 'status' }, faults.conflict(), { times: 1 })
  t.skipRetryWaits()
  await t.add()
  await expect.poll(reconciles).toHaveLength(2)
  const outcome = ({ attributes, status }) => [
    attributes['http.response.status_code'] ?? attributes['evenkeel.failure.class'],
    status.code,
  ]
  const { UNSET, ERROR } = SpanStatusCode
  expect(reconciles().map(outcome)).toEqual([
    ['Transient', UNSET],
    [undefined, UNSET],
  ])
  expect(named('PATCH configmaps').map(outcome)).toEqual([
    [503, ERROR],
    [201, UNSET],
  ])
  expect(named('PATCH widgets/status').map(outcome)).toEqual([
    [409, UNSET],
    [200, UNSET],
  ])
})

test('a request tells the server its span in a header', async () => {
  const server = createServer(({ headers }, response) => response.end(JSON.stringify({ data: headers })))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const address = { server: `http://127.0.0.1:${server.address().port}`, credential: { token: 'none' } }
  const client = createClient({ kubeconfigText: formatKubeconfig(address) })
  onTestFinished(() => (server.close(), client.close()))
  const { data } = await client.get(ConfigMap, 'headers')
  const { traceId, spanId } = named('GET configmaps')[0].spanContext()
  expect(data.traceparent).toBe(`00-${traceId}-${spanId}-01`)
})

test('renewals of the Lease get no spans', async () => {
  const t = await widgetScene()
  await t.run({}, { leaderElection: { namespace: t.namespace } })
  await t.add()
  await t.is('Ready')
  expect(t.proxy.count({ verb: 'write', resource: 'leases' })).toBeGreaterThan(0)
  expect(exporter.getFinishedSpans().filter(({ name }) => name.includes('leases'))).toEqual([])
})

test('an admission review has a span, which fails for an error and not for a denial', async () => {
  const t = await widgetScene()
  const labels = { traced: 'yes' }
  await t.start(
    defineAdmission(ConfigMap, {
      selector: labels,
      reads: [Secret],
      async validate({ metadata: { name } }, { get }) {
        await get(Secret, 'absent')
        if (name === 'broken') throw new Error('a bug')
        return name === 'denied' ? 'no' : undefined
      },
    }),
  )
  exporter.reset()
  for (const name of ['allowed', 'denied', 'broken'])
    await t.client.create(ConfigMap, { metadata: { name, labels } }).catch(() => {})

  const spans = named('validate configmap')
  expect(
    spans.map(({ attributes: each, status }) => [
      each['evenkeel.object.name'],
      each['evenkeel.admission.allowed'],
      status.code,
    ]),
  ).toEqual([
    ['allowed', true, SpanStatusCode.UNSET],
    ['denied', false, SpanStatusCode.UNSET],
    ['broken', false, SpanStatusCode.ERROR],
  ])
  expect([spans[0].kind, treeOf(spans[0])]).toEqual([
    SpanKind.SERVER,
    ['validate configmap', ['GET secrets']],
  ])
  expect(t.logs.at(-1)).toMatchObject({ msg: 'validate failed', trace_id: spans[2].spanContext().traceId })
})

test.each([
  ['/api/v1/namespaces/shop/pods/web/log?container=main', 'GET pods/log'],
  ['/apis/apps/v1/deployments?labelSelector=a', 'GET deployments'],
  ['/api/v1/namespaces/shop', 'GET namespaces'],
  ['/api/v1/namespaces/shop/status', 'GET namespaces/status'],
  ['/version', 'GET'],
])('the span of a request for %s is named %s', (path, name) => {
  expect(describeRequest(new URL('https://example.com'), 'GET', path).name).toBe(name)
})
