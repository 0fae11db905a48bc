// Kills replicas, the API server and a webhook, under churn and a fight over a field.
// Usage: node bench/production/soak.js [MINUTES] [CHANGES_PER_SECOND]
// It exits 1 unless every object converges, none fails or loses a finalizer, no pod runs twice and memory stays flat.
import { execFileSync } from 'node:child_process'
import { loadavg } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { createClient } from 'evenkeel'
import { installCrds, startCluster, startScriptedPods } from 'evenkeel/testing'
import { Errand } from '../../test/production/support/errands.js'
import { errandsModule, main, startReplica } from '../../test/production/support/replica.js'
import { startWebhook } from '../../test/production/support/webhook.js'
import { churn, differences } from './churn.js'
import { fight } from './fight.js'
import { witness } from './witness.js'

/** @typedef {ReturnType<typeof startReplica>} Replica */
/** @typedef {Record<string, (pair: { leader: Replica, standby: Replica }) => Promise<unknown>>} Faults */

const [minutes = 10, perSecond = 4] = process.argv.slice(2).map(Number)
const mostGrowth = 0.1
// A leader must outlast a slow restart of the API server, or none would live long enough to show a leak.
const flags = ['--leader-elect-lease-duration=40s', '--leader-elect-renew-deadline=35s']
const nodeFlags = ['--expose-gc', `--import=${import.meta.resolve('./memory-probe.js')}`]

const cluster = await startCluster()
const { kubeconfig } = cluster
const client = createClient({ kubeconfig })
await installCrds(cluster, [Errand])
await cluster.restartControllerManager()
const pods = await startScriptedPods({ kubeconfig, script: () => sleep(2000, {}) })

const webhook = await startWebhook(client, { group: '', resources: ['configmaps', 'pods'] })

// An administrator would never meet the 403s of an API server that has not yet loaded its permissions.
const roles = execFileSync(process.execPath, [
  main,
  'rbac',
  errandsModule,
  '--name=errands',
  '--namespace=default',
])
execFileSync(cluster.programs.kubectl, ['--kubeconfig', kubeconfig, 'apply', '-f-'], { input: roles })
const asErrands = await cluster.kubeconfigFor({ serviceAccount: 'errands', namespace: 'default' })

const ended = AbortSignal.timeout(minutes * 60_000)
const startedAt = performance.now()
/** @param {string} text */
const say = (text) =>
  console.log(`${((performance.now() - startedAt) / 1000).toFixed(0).padStart(4)} s  ${text}`)
/** @param {number} ms */
const pause = (ms) => sleep(ms, undefined, { signal: ended }).catch(() => {})

/** @type {Set<Replica>} */
const replicas = new Set()
let joined = 0
/** @param {Replica} replica */
const leads = (replica) => replica.hasSaid('Became the leader')

/** Replaces replicas that have ended, as a Deployment would, and waits until one leads. */
async function pair() {
  for (;;) {
    const leader = [...replicas].find(leads)
    const standby = [...replicas].find((each) => each !== leader)
    if (leader && standby) return { leader, standby }
    if (replicas.size < 2) {
      const replica = startReplica(`replica-${++joined}`, { kubeconfig: asErrands, flags, nodeFlags })
      replicas.add(replica)
      void replica.exited.then(() => replicas.delete(replica))
      await replica.says('Waiting for the lease')
    }
    await sleep(100)
  }
}

/** @param {Replica} replica @param {NodeJS.Signals} signal */
const end = (replica, signal) => (replica.signal(signal), replica.exited)
const restartApiServer = () => cluster.stopApiServer().then(() => cluster.startApiServer())
/** @type {Faults} */
const leaderFaults = {
  'SIGKILL to the leader': ({ leader }) => end(leader, 'SIGKILL'),
  'SIGTERM to the leader': ({ leader }) => end(leader, 'SIGTERM'),
  async 'SIGSTOP to the leader, and SIGCONT once it is replaced'({ leader, standby }) {
    leader.signal('SIGSTOP')
    await standby.says('Became the leader')
    await end(leader, 'SIGCONT')
  },
  'SIGKILL to the leader and the API server': ({ leader }) =>
    Promise.all([end(leader, 'SIGKILL'), restartApiServer()]),
}
/** @type {Faults} */
const otherFaults = {
  'SIGKILL to the API server': restartApiServer,
  async 'The webhook is down for 15 s'() {
    webhook.down()
    await sleep(15_000)
    await webhook.up()
  },
  'SIGKILL to the standby': ({ standby }) => end(standby, 'SIGKILL'),
}

/** @param {Faults} faults @param {number} afterMs */
async function strike(faults, afterMs) {
  for (const [name, fault] of Object.entries(faults)) {
    const both = await pair()
    await pause(afterMs)
    if (ended.aborted) return
    say(name)
    await fault(both)
  }
}

const finished = new AbortController()
const witnessed = witness(client, finished.signal)
const fought = fight(client, ended, say)
const changes = churn(client, { size: 100, perSecond, signal: ended })
await strike(leaderFaults, 15_000)
const { leader: survivor } = await pair()
say(`${survivor.name} leads from here on`)
const probing = setInterval(() => survivor.signal('SIGUSR2'), 20_000)
while (!ended.aborted) await strike(otherFaults, 25_000)
clearInterval(probing)
say(`The churn has ended after ${await changes} changes; load ${loadavg().map((each) => each.toFixed(1))}`)

let problems = await differences(client)
for (let seconds = 0; problems.length > 0 && seconds < 120; seconds++)
  problems = await sleep(1000).then(() => differences(client))
if (problems.length === 0) say('Every object has converged')

finished.abort()
const { problems: seen, waited } = await witnessed
say(`${waited} objects showed that they waited for the webhook`)
problems.push(...seen, ...(await fought))

const podNames = pods.started.map(({ metadata }) => metadata.name)
const repeats = podNames.filter((name, index) => podNames.indexOf(name) !== index)
say(`${podNames.length} pods ran, ${repeats.length} of them a second time`)
problems.push(...repeats.map((name) => `Pod ${name} ran twice`))

/** @type {NodeJS.MemoryUsage[]} */
const samples = survivor.lines
  .filter((line) => line.startsWith('{"memory"'))
  .map((line) => JSON.parse(line).memory)
for (const part of /** @type {const} */ (['heapUsed', 'rss'])) {
  const sizes = samples.map((sample) => sample[part] / 2 ** 20)
  say(`${part} in MiB, every 20 s: ${sizes.map((size) => size.toFixed(1)).join(' ')}`)
  // The first third is left out, while code is still being compiled.
  const [, middle = 0, last = 0] = [0, 1, 2].map((third) =>
    Math.max(...sizes.slice((third * sizes.length) / 3, ((third + 1) * sizes.length) / 3)),
  )
  if (last > middle * (1 + mostGrowth)) problems.push(`${part} grew by more than ${mostGrowth * 100}%`)
}
if (!replicas.has(survivor) || samples.length < 9)
  problems.push('No leader lived long enough to judge memory')

await Promise.all([...replicas].map((replica) => end(replica, 'SIGTERM')))
webhook.down()
await pods.stop()
await cluster.stop()
console.log(problems.join('\n') || 'Passed')
process.exitCode = problems.length > 0 ? 1 : 0
