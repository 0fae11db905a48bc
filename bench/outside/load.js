// Gives one controller 2,000 objects under a rate of 50 calls a second, and counts what the service and the cluster get.
// Usage: node bench/outside/load.js. It needs a build, and takes about four minutes.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { createClient, defineKind } from 'evenkeel'
import { installCrds, startCluster, startFaultProxy } from 'evenkeel/testing'
import { loadControllers } from '../../dist/cli/modules.js'
import { statusOf } from '../../dist/runtime/managed-fields/owned-status.js'
import { startReplica } from '../../test/production/support/replica.js'
import { startMock } from './mock.js'

const [objects, concurrency, pollMs, polls] = [2000, 16, 50_000, 2]
const module = join(import.meta.dirname, 'controller.ts')
const Volume = defineKind({ group: 'example.com', version: 'v1', kind: 'Volume' })
const { url, calls, disks, throttle } = await startMock({ lagMs: 0, longestReplyMs: 100 })
const cluster = await startCluster()
await installCrds(cluster, await loadControllers([module]))
const client = createClient({ kubeconfig: cluster.kubeconfig })
const proxy = await startFaultProxy(cluster)
for (let index = 0; index < objects; index++)
  await client.create(Volume, { metadata: { name: `v${index}` }, ...{ spec: {} } })

const env = { MOCK_URL: url, SETTINGS: JSON.stringify({ rate: '50/s', poll: pollMs }) }
const replica = startReplica('replica', { kubeconfig: proxy.kubeconfig, module, env })
await replica.says('Started')
const startedAt = Date.now()
/** @type {number[]} */
const refused = []
for (let times = 0; times < 3; times++) {
  await sleep(10_000)
  const before = calls.length
  throttle(3000)
  await sleep(3000)
  refused.push(calls.slice(before).filter(({ isRefused }) => isRefused).length)
}
const signal = AbortSignal.timeout(900_000)
const countReady = async () =>
  (await client.list(Volume)).filter((owner) =>
    statusOf(owner).conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'),
  ).length
while (disks.size < objects || (await countReady()) < objects) await sleep(2000, undefined, { signal })
console.log(`${disks.size} resources, all Ready after ${Math.round((Date.now() - startedAt) / 1000)} s`)

// The polls that had to give way to the creates catch up first.
await sleep(pollMs)
const writes = () => proxy.requests({ verb: 'write' }).filter(({ resource }) => resource !== 'leases').length
const [callsBefore, writesBefore] = [calls.length, writes()]
await sleep(polls * pollMs)
const atRest = calls.slice(callsBefore)
const reads = atRest.filter(({ name }) => name === 'get').length

/** In any second, and not only in those of the calendar. @param {{ at: number }[]} some */
function busiestSecond(some) {
  let [first, most] = [0, 0]
  for (const [index, { at }] of some.entries()) {
    while ((some[first]?.at ?? at) <= at - 1000) first++
    most = Math.max(most, index - first + 1)
  }
  return most
}
console.log(`the busiest second has ${busiestSecond(calls)} calls, and at rest ${busiestSecond(atRest)}`)
console.log(`calls inside each Retry-After, the first refusal included: ${refused.join(', ')}`)
console.log(`at rest: ${(reads / objects / polls).toFixed(3)} reads for each object and poll`)
console.log(
  `at rest: ${atRest.length - reads} other calls, and ${writes() - writesBefore} writes to the cluster`,
)
replica.signal('SIGKILL')
await cluster.stop()
assert(busiestSecond(calls) <= 100 && Math.max(...refused) <= concurrency && disks.size === objects)
assert(atRest.length === reads && writes() === writesBefore && Math.abs(reads / objects / polls - 1) < 0.02)
process.exit()
