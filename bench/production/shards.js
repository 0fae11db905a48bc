// Measures shards with the default lease settings: node bench/production/shards.js [RUNS]
// Each reconcile waits for an outside service, so one replica's workers set its throughput.
import { setTimeout as sleep } from 'node:timers/promises'
import { createClient } from 'evenkeel'
import { ConfigMap, Lease, Namespace } from 'evenkeel/kinds'
import { installCrds, startCluster } from 'evenkeel/testing'
import { shardOf } from '../../dist/runtime/leader/shard-names.js'
import { Errand } from '../../test/production/support/errands.js'
import { startReplica, timedErrandsModule } from '../../test/production/support/replica.js'

const runs = Number(process.argv[2] ?? 3)
const [objects, shards, serviceMs] = [1000, 12, 200]
const names = Array.from({ length: objects }, (_, index) => `errand-${index}`)

const cluster = await startCluster()
const { kubeconfig } = cluster
await installCrds(cluster, [Errand])

/** @param {() => Promise<boolean> | boolean} isDone */
async function until(isDone) {
  const signal = AbortSignal.timeout(300_000)
  while (!(await isDone())) await sleep(10, undefined, { signal })
}

/** @param {string} namespace @param {number} count */
async function measure(namespace, count) {
  const client = createClient({ kubeconfig, namespace })
  await client.create(Namespace, { metadata: { name: namespace } })
  const flags = [`--watch-namespace=${namespace}`, `--leader-election-namespace=${namespace}`]
  if (count > 1) flags.push(`--shards=${shards}`)
  const options = { kubeconfig, flags, module: timedErrandsModule, env: { SERVICE_MS: String(serviceMs) } }
  const replicas = Array.from({ length: count }, (_, index) => startReplica(`replica-${index}`, options))
  await Promise.all(replicas.map((replica) => replica.says('Started')))
  await sleep(3000)

  /** @type {Map<string, string | undefined>} */
  const served = new Map()
  void (async () => {
    for await (const event of client.watch(ConfigMap, { namespace }))
      if ('object' in event) served.set(event.object.metadata.name, event.object.data?.note)
  })()
  let start = performance.now()
  const waiting = names.values()
  const create = async () => {
    for (const name of waiting) await client.create(Errand, { metadata: { name }, spec: { note: 'new' } })
  }
  await Promise.all(Array.from({ length: 4 }, create))
  await until(() => names.every((name) => served.has(name)))
  const perSecond = objects / ((performance.now() - start) / 1000)

  let handOver = ''
  const leaving = replicas.at(-1)
  if (count > 1 && leaving) {
    const { identity } = JSON.parse(leaving.lines.find((line) => line.includes('"identity"')) ?? '')
    const leases = await client.list(Lease, { namespace })
    const changed = leases
      .filter(({ spec }) => spec?.holderIdentity === identity)
      .map(({ metadata }) => Number(metadata.name.split('-').at(-1)))
      .flatMap((shard) => names.find((name) => shardOf(`${namespace}/${name}`, shards) === shard) ?? [])
    // Changes to other objects keep every worker busy meanwhile.
    for (const name of names.slice(-32)) await client.patch(Errand, name, { spec: { note: 'busy' } })
    start = performance.now()
    leaving.signal('SIGTERM')
    await leaving.says('Shutting down')
    for (const name of changed) await client.patch(Errand, name, { spec: { note: 'changed' } })
    await until(() => changed.every((name) => served.get(name) === 'changed'))
    handOver = `; ${changed.length} shards handed over in ${((performance.now() - start) / 1000).toFixed(2)} s`
  }
  console.log(`${count} replicas: ${perSecond.toFixed(1)} objects a second${handOver}`)
  for (const replica of replicas) replica.signal('SIGKILL')
  await client.close()
}

for (let run = 0; run < runs; run++)
  for (const count of run % 2 === 0 ? [1, 4] : [4, 1]) await measure(`run-${run}-of-${count}`, count)
await cluster.stop()
