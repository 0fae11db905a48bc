// One mutating webhook for Pods, on Evenkeel and on controller-runtime.
// Usage: npm run build && npx jiti bench/compare/admission.ts [ROUNDS]
import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import type { IncomingMessage } from 'node:http'
import { Agent, request } from 'node:https'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { createClient } from '../../src/index.js'
import { Pod } from '../../src/kube/kinds.js'
import { issueCertificate } from '../../src/runtime/webhooks/certificates/issue.js'
import { startCluster } from '../../src/testing/index.js'
import { freePort } from '../../src/testing/ports.js'
import { controllerRuntime, evenkeelIn, type Contender } from './contenders.js'
import { ControllerProcess } from './controller-process.js'
import { median, quantile } from './statistics.js'

const rounds = Math.min(Number(process.argv[2] ?? 5), 20)
const [perSecond, warmUp, measured] = [500, 2500, 10_000]

const cluster = await startCluster()
const certDir = join(cluster.directory, 'webhook')
const { ca, cert, key } = await issueCertificate(['127.0.0.1'], Date.now())
mkdirSync(certDir)
writeFileSync(join(certDir, 'tls.crt'), cert)
writeFileSync(join(certDir, 'tls.key'), key)

const port = await freePort()
const evenkeel = evenkeelIn(join(import.meta.dirname, '../..'), { module: 'examples/sidecar/admission.ts' })
const flags = [`bind-address=127.0.0.1:${port}`, `url=https://127.0.0.1:${port}`, `cert-dir=${certDir}`]
const contenders: (Contender & { path: string })[] = [
  {
    ...evenkeel,
    args: [...evenkeel.args, ...flags.map((flag) => `--webhook-${flag}`)],
    path: '/mutate/log-shipper',
  },
  { ...controllerRuntime([`--port=${port}`, `--cert-dir=${certDir}`], './webhook'), path: '/mutate--v1-pod' },
]

/** A review of a pod as the API server fills it in. */
async function sampleReview(): Promise<string> {
  const container = (name: string): NonNullable<Pod['spec']>['containers'][number] => ({
    name,
    image: `example.com/${name}:1`,
    ports: [{ containerPort: name.length + 8080 }],
    env: Array.from({ length: 10 }, (_, index) => ({ name: `SETTING_${index}`, value: `value ${index}` })),
    resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '256Mi' } },
    readinessProbe: { httpGet: { path: '/readyz', port: 8080 } },
  })
  const client = createClient({ kubeconfig: cluster.kubeconfig })
  const manifest = { metadata: { name: 'web' }, spec: { containers: ['web', 'proxy'].map(container) } }
  const object = await client.create(Pod, manifest, { dryRun: true }).finally(() => client.close())
  const [kind, resource] = [{ kind: 'Pod' }, { resource: 'pods' }].map((name) => ({
    group: '',
    version: 'v1',
    ...name,
  }))
  return JSON.stringify({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: { uid: 'u', kind, resource, operation: 'CREATE', userInfo: { username: 'bench' }, object },
  })
}
const review = await sampleReview()

/** Resolves to the milliseconds until the whole response has come. */
async function send(agent: Agent, path: string): Promise<number> {
  const startedAt = performance.now()
  const headers = { 'content-type': 'application/json' }
  const sent = request({
    agent,
    host: '127.0.0.1',
    port,
    path: `${path}?timeout=10s`,
    method: 'POST',
    headers,
  })
  const [response] = (await once(sent.end(review), 'response')) as [IncomingMessage]
  const body = await text(response)
  const ms = performance.now() - startedAt
  if (!atob(/"patch":"(.*?)"/.exec(body)?.[1] ?? '').includes('log-shipper:1.4'))
    throw new Error(`No patch in ${body}`)
  return ms
}

/** At a fixed rate, whatever the responses. */
async function load(count: number, sendOne: () => Promise<number>): Promise<number[]> {
  const startedAt = performance.now()
  const latencies: Promise<number>[] = []
  while (latencies.length < count) {
    if (latencies.length > ((performance.now() - startedAt) * perSecond) / 1000) await sleep(1)
    else latencies.push(sendOne())
  }
  return Promise.all(latencies)
}

async function measure(contender: (typeof contenders)[number]): Promise<Record<string, number>> {
  const onCrash = (error: Error): never => {
    throw error
  }
  const running = new ControllerProcess(contender, { ...cluster, onCrash })
  const agent = new Agent({ ca, keepAlive: true, maxSockets: 16 })
  const sendOne = (): Promise<number> => send(agent, contender.path)
  try {
    for (let tries = 0; tries < 300 && !(await sendOne().catch(() => 0)); tries++) await sleep(100)
    await load(warmUp, sendOne)
    const before = running.usage()
    const latencies = await load(measured, sendOne)
    const { cpuSeconds, peakMegabytes } = running.usage()
    return {
      'p50, ms': median(latencies),
      'p99, ms': quantile(latencies, 0.99),
      'CPU for each review, ms': ((cpuSeconds - before.cpuSeconds) * 1000) / measured,
      'peak memory, MB': peakMegabytes,
    }
  } finally {
    agent.destroy()
    await running.stop()
  }
}

function summary(results: Record<string, number>[]): Record<string, string> {
  const figures = Object.keys(results[0] ?? {}).map((name): [string, string] => {
    const values = results.map((result) => result[name] ?? NaN)
    const [middle, low, high] = [0.5, 0, 1].map((share) => quantile(values, share).toPrecision(3))
    return [name, `${middle} (${low}–${high})`]
  })
  return Object.fromEntries(figures)
}

const results = new Map(contenders.map((contender) => [contender, new Array<Record<string, number>>()]))
for (let round = 0; round < rounds; round++)
  for (const contender of round % 2 ? contenders.toReversed() : contenders)
    results.get(contender)?.push(await measure(contender))
console.log(`${measured} reviews of ${review.length} bytes, at ${perSecond} a second`)
console.table(Object.fromEntries([...results].map(([{ versions }, each]) => [versions, summary(each)])))
await cluster.stop()
