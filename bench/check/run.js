// Times `evenkeel check` on the README's controller, and `evenkeel plan` against converging the same objects.
// Usage: node bench/check/run.js [OBJECTS]. It needs a build.
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createClient, standingOf } from 'evenkeel'
import { checkConvergence, installCrds, startCluster } from 'evenkeel/testing'
import { Banner } from './banner.js'

const objects = Number(process.argv[2] ?? 5000)
const module = join(import.meta.dirname, 'banner.js')
const main = join(import.meta.dirname, '../../dist/cli/main.js')
/** @param {number} since */
const seconds = (since) => `${((performance.now() - since) / 1000).toFixed(1)} s`
/** @param {number} index */
const banner = (index) => ({ metadata: { name: `banner-${index}` }, spec: { text: 'Hi' } })

for (const pairs of [0, 30]) {
  const started = performance.now()
  const apply = [{ apiVersion: Banner.apiVersion, kind: Banner.kind, ...banner(0) }]
  const { passed } = await checkConvergence({ controllers: module, apply, pairs })
  console.log(`check with ${pairs} pairs: ${passed.length} plans in ${seconds(started)}`)
}

const cluster = await startCluster()
const client = createClient({ kubeconfig: cluster.kubeconfig })
const access = `--kubeconfig=${cluster.kubeconfig}`
try {
  await installCrds(cluster, [Banner])
  await createBanners()
  await converge()
  await plan('1')
  await plan('2')
} finally {
  await client.close()
  await cluster.stop()
}

async function createBanners() {
  const indexes = Array.from({ length: objects }).keys()
  const work = async () => {
    for (const index of indexes) await client.create(Banner, banner(index))
  }
  await Promise.all(Array.from({ length: 16 }, work))
}

async function converge() {
  const started = performance.now()
  const flags = [access, '--metrics-bind-address=0', '--health-probe-bind-address=0']
  const manager = spawn(process.execPath, [main, 'run', module, ...flags], { stdio: 'ignore' })
  const ready = new Set()
  for await (const event of client.watch(Banner, { signal: AbortSignal.timeout(600_000) })) {
    if ('object' in event && standingOf(event.object)?.state === 'Ready')
      ready.add(event.object.metadata.name)
    if (ready.size === objects) break
  }
  console.log(`converging ${ready.size} objects: ${seconds(started)}`)
  manager.kill()
  await once(manager, 'exit')
}

/** @param {string} release */
async function plan(release) {
  const started = performance.now()
  const env = { ...process.env, BANNER_RELEASE: release }
  /** @type {string} */
  const output = await new Promise((resolve) =>
    execFile(process.execPath, [main, 'plan', module, access], { env }, (_, stdout) => resolve(stdout)),
  )
  console.log(`plan of release ${release}: ${seconds(started)}. ${output.trim().split('\n').at(-1)}`)
}
