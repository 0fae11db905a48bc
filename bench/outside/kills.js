// Kills `evenkeel run` at random moments while objects come and go, and then counts what the service has.
// Usage: node bench/outside/kills.js s3|mock [KILLS]. It needs a build.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { S3 } from '@aws-sdk/client-s3'
import { createClient, defineKind } from 'evenkeel'
import { Secret } from 'evenkeel/kinds'
import { installCrds, startCluster } from 'evenkeel/testing'
import { loadControllers } from '../../dist/cli/modules.js'
import { statusOf } from '../../dist/runtime/managed-fields/owned-status.js'
import { outsideOf } from '../../dist/runtime/ownership/outside-record.js'
import { load } from '../../scripts/load.js'
import { startReplica } from '../../test/production/support/replica.js'
import { startMock } from './mock.js'

const [which = 'mock', kills = '50'] = process.argv.slice(2)
const service = await (which === 's3' ? inS3() : inMock())
const kind = defineKind({ group: 'example.com', version: 'v1', kind: service.kind })
const cluster = await startCluster()
const { kubeconfig } = cluster
await installCrds(cluster, await loadControllers([service.module]))
const client = createClient({ kubeconfig })
await service.prepare?.(client)
const flags = [
  '--leader-elect-lease-duration=3s',
  '--leader-elect-renew-deadline=2500ms',
  '--leader-elect-retry-period=500ms',
]
const start = () => startReplica('replica', { kubeconfig, flags, module: service.module, env: service.env })
const strangers = await service.ids()

/** The objects that are wanted, oldest first. @type {string[]} */
const wanted = []
/** The ids of the resources whose owners were retained when they were deleted. @type {string[]} */
const retained = []
/** @type {string[][]} */
const logs = []
let made = 0
let killsInCreate = 0
let killsInDelete = 0
const entriesOf = async () =>
  (await client.list(kind)).flatMap((owner) => outsideOf(owner).record?.entries ?? [])

/** Resolves when a new intent to make this call is stored, or after 2 s. @param {string} wanted @param {string} since */
async function intentOf(wanted, since) {
  const signal = AbortSignal.timeout(2000)
  for await (const event of client.watch(kind, { signal })) {
    const entries = 'object' in event ? (outsideOf(event.object).record?.entries ?? []) : []
    const isOpen = (/** @type {(typeof entries)[number]} */ { call, claims, at = '' }) =>
      call === wanted && at >= since && (call === 'delete' || !claims)
    if (entries.some(isOpen)) return
  }
}

async function churn() {
  for (let count = 0; count < 4; count++) {
    const name = `o${++made}`
    wanted.push(name)
    await client.create(kind, { metadata: { name }, ...{ spec: service.spec } })
  }
  // Some go at once, while their create may be unanswered.
  while (wanted.length > 12) {
    const [name = ''] = wanted.splice(Math.random() * wanted.length, 1)
    const [held] = outsideOf((await client.get(kind, name)) ?? assert.fail()).held
    const isKept = service.orphan && held && Math.random() < 0.2
    if (isKept) retained.push(held.id)
    if (isKept) await client.patch(kind, name, { ...service.orphan })
    await client.delete(kind, name)
  }
}

for (let kill = 0; kill < Number(kills); kill++) {
  const replica = start()
  logs.push(replica.lines)
  await replica.says('Started')
  // Some lives are long enough for a doubt to end, so that the kill meets the second attempt.
  await sleep(Math.random() < 0.3 ? 1000 + 1000 * Math.random() : 300)
  const startedAt = new Date().toISOString()
  const churning = churn()
  // A moment that is merely random seldom falls inside a call, so most kills follow the intent of one.
  const aim = Math.random()
  if (aim < 0.85) await intentOf(aim < 0.6 ? 'create' : 'delete', startedAt)
  await sleep((aim < 0.85 ? service.callMs : 250) * Math.random())
  replica.signal('SIGKILL')
  await churning
  await replica.exited
  const open = (await entriesOf()).filter(({ at = '' }) => at >= startedAt)
  if (open.some(({ call, claims }) => call === 'create' && !claims)) killsInCreate++
  if (open.some(({ call }) => call === 'delete')) killsInDelete++
  await service.refuseTwins()
}

let last = start()
logs.push(last.lines)
/** @param {() => Promise<boolean>} isDone */
async function until(isDone) {
  for (const end = Date.now() + 180_000; !(await isDone());) {
    if (Date.now() > end) assert.fail(`It does not converge:\n${last.lines.slice(-40).join('\n')}`)
    // On a busy machine it may lose its short Lease, and exit.
    if ((await Promise.race([last.exited, sleep(200)])) === undefined) continue
    console.log(`Restarting after: ${last.lines.at(-1)}`)
    last = start()
    logs.push(last.lines)
  }
}
/** @param {string[]} expected */
async function expectOnly(expected) {
  const ids = await service.ids()
  const wrong = [...ids, ...expected].filter((id) => ids.includes(id) !== expected.includes(id))
  const lines = logs.flat().filter((line) => wrong.some((id) => line.includes(id)))
  assert.deepEqual(wrong, [], `Leaked or lost: ${wrong.join(', ')}\n${lines.join('\n')}`)
}
await until(async () => {
  const owners = await client.list(kind)
  const isReady = (/** @type {import('evenkeel').KubeObject} */ owner) =>
    statusOf(owner).conditions?.some(({ type, status }) => type === 'Ready' && status === 'True')
  return owners.length === wanted.length && owners.every(isReady)
})
const held = (await client.list(kind)).flatMap((owner) => outsideOf(owner).held.map(({ id }) => id))
await expectOnly([...strangers, ...retained, ...held])
for (const name of wanted) await client.delete(kind, name)
await until(async () => (await client.list(kind)).length === 0)
await service.refuseTwins()
await expectOnly([...strangers, ...retained])

console.log(
  `${kills} kills: ${killsInCreate} between an intent and its id, and ${killsInDelete} inside a deletion`,
)
console.log(
  `${made} objects: none made twice, none leaked, and ${retained.length} retained and 1 stranger's kept`,
)
last.signal('SIGKILL')
await cluster.stop()
process.exit()

/**
 * @typedef {object} Service
 * @property {string} kind
 * @property {string} module
 * @property {object} env
 * @property {object} spec
 * @property {number} callMs about how long a call takes
 * @property {object} [orphan] the patch that makes an object retain its resource
 * @property {(client: import('evenkeel').Client) => Promise<unknown>} [prepare]
 * @property {() => Promise<string[]>} ids
 * @property {() => Promise<void>} refuseTwins
 */

/** @returns {Promise<Service>} */
async function inS3() {
  /** @type {typeof import('../../examples/bucket/minio.js')} */
  const { credentials, installMinio, startMinio } = await load('examples/bucket/minio.ts')
  await installMinio()
  const { url } = await startMinio()
  const s3 = new S3({
    endpoint: url,
    credentials: { ...credentials },
    region: 'us-east-1',
    forcePathStyle: true,
  })
  await s3.createBucket({ Bucket: 'stranger' })
  const ids = async () => (await s3.listBuckets()).Buckets?.map(({ Name = '' }) => Name) ?? []
  return {
    kind: 'Bucket',
    module: join(import.meta.dirname, '../../examples/bucket/controller.ts'),
    env: { AWS_ENDPOINT_URL_S3: url },
    spec: { credentials: 's3', versioning: true },
    callMs: 30,
    orphan: { spec: { deletionPolicy: 'Orphan' } },
    prepare: (client) => client.create(Secret, { metadata: { name: 's3' }, stringData: credentials }),
    ids,
    async refuseTwins() {
      const owners = (await ids()).map((name) => name.split('-')[0])
      assert.equal(new Set(owners).size, owners.length)
    },
  }
}

/** @returns {Promise<Service>} */
async function inMock() {
  const { url, disks, calls } = await startMock({ lagMs: 700, longestReplyMs: 100 })
  disks.set('stranger', { tag: '', gigabytes: 1 })
  return {
    kind: 'Volume',
    module: join(import.meta.dirname, 'controller.ts'),
    env: { MOCK_URL: url, SETTINGS: JSON.stringify({ readsLag: '1s' }) },
    spec: {},
    callMs: 80,
    ids: async () => [...disks.keys()],
    async refuseTwins() {
      const creates = calls.filter(({ name }) => name === 'create').map(({ args }) => JSON.stringify(args))
      assert.equal(new Set(creates).size, creates.length)
    },
  }
}
