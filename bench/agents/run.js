// Measures the agent controllers as their queue grows, on a private cluster with scripted pods. Needs a build.
// Usage: node bench/agents/run.js [QUEUE LENGTH…]
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { cpus, loadavg } from 'node:os'
import { setTimeout as sleep } from 'node:timers/promises'
import { createClient } from 'evenkeel'
import { Agent, AgentProvider, AgentRun, createAgentControllers } from 'evenkeel/agents'
import { installCrds, startCluster, startScriptedPods } from 'evenkeel/testing'

const lengths = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [1000, 3000, 10_000]
if (
  !lengths.every(
    (length, index) => Number.isInteger(length) && length >= 100 && length > (lengths[index - 1] ?? 0),
  )
) {
  console.error('Give queue lengths of 100 or more, in rising order.')
  process.exit(2)
}
const slots = 5
const served = 50

const cluster = await startCluster()
const { kubeconfig } = cluster
const client = createClient({ kubeconfig })
await installCrds(cluster, createAgentControllers({ env: {} }))
const pods = await startScriptedPods({ kubeconfig, script: () => ({ ends: 'never' }) })
await client.create(AgentProvider, {
  metadata: { name: 'shell' },
  spec: { binary: '/bin/true', workload: { image: 'none' } },
})
await client.create(Agent, {
  metadata: { name: 'helper' },
  spec: { providerRef: { name: 'shell' }, defaults: { systemPrompt: 'Be brief.' } },
})

function startController() {
  // The heap is sized as `evenkeel run` sizes it.
  const execArgv = ['--expose-gc', '--max-semi-space-size=8', '--heap-growing-percent=20']
  const child = fork(new URL('controller.js', import.meta.url), [kubeconfig], { execArgv })
  child.on('exit', (code) => code && process.exit(code))
  return {
    stop: () => child.kill(),
    /** @param {number} parked @returns {Promise<{ cpu: number, heap: number, rss: number }>} */
    async atRest(parked) {
      child.send({ parked })
      return (await once(child, 'message'))[0]
    },
  }
}

let [submitted, ended] = [0, 0]

/** @param {number} total */
async function submitUpTo(total) {
  const spec = {
    agentRef: { name: 'helper' },
    implementation: { inline: { text: 'x'.repeat(500) } },
    runtime: { type: /** @type {const} */ ('job') },
  }
  const submitter = async () => {
    while (submitted < total)
      await client.create(AgentRun, { metadata: { name: `run-${submitted++}` }, spec })
  }
  await Promise.all(Array.from({ length: 8 }, submitter))
}

/** @param {number} count */
async function serve(count) {
  for (const last = ended + count; ended < last; ended++) {
    let pod
    while (!(pod = pods.started[ended])) await sleep(20)
    await pods.end(pod)
  }
  while (pods.started.length < ended + slots) await sleep(20)
}

const controller = startController()
const rows = []
let [queueingCpu, lastCpu] = [0, 0]
for (const length of lengths) {
  await submitUpTo(ended + slots + length)
  const full = await controller.atRest(length)
  queueingCpu += full.cpu - lastCpu

  const successor = startController()
  const restarted = await successor.atRest(length)
  successor.stop()

  await serve(served)
  lastCpu = (await controller.atRest(length - served)).cpu
  rows.push({
    queued: length,
    'CPU to queue (s)': +queueingCpu.toFixed(1),
    'CPU to restart (s)': +restarted.cpu.toFixed(2),
    'CPU for each run served (ms)': Math.round(((lastCpu - full.cpu) * 1000) / served),
    'heap (MiB)': +full.heap.toFixed(1),
    'resident (MiB)': Math.round(full.rss),
  })
}
console.table(rows)
console.log(
  `${cpus().length} × ${cpus()[0]?.model}, Node.js ${process.version}, load ${loadavg()[1]?.toFixed(1)}`,
)

controller.stop()
await pods.stop()
await client.close()
await cluster.stop()
