// Times `evenkeel check` on the README's controller and on examples/webapp, and `evenkeel plan` against converging the same objects.
// Usage: node bench/check/run.js [OBJECTS]. It needs a build.
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { createClient, standingOf } from 'evenkeel'
import { installCrds, startCluster } from 'evenkeel/testing'
import { Banner } from './banner.js'

const objects = Number(process.argv[2] ?? 5000)
const module = join(import.meta.dirname, 'banner.js')
const main = join(import.meta.dirname, '../../dist/cli/main.js')
/** @param {number} since */
const seconds = (since) => `${((performance.now() - since) / 1000).toFixed(1)} s`
/** @param {number} index */
const banner = (index) => ({ metadata: { name: `banner-${index}` }, spec: { text: 'Hi' } })

const webapp = join(import.meta.dirname, '../../examples/webapp')
const checked = {
  banner: [module, `--apply=${join(import.meta.dirname, 'banner.yaml')}`],
  webapp: [join(webapp, 'controller.ts'), `--apply=${join(webapp, 'shop.yaml')}`],
}
for (const [name, scenario] of Object.entries(checked))
  for (const flags of [['--server=memory', '--pairs=0'], ['--server=memory'], []]) {
    const started = performance.now()
    const { stdout } = await promisify(execFile)(process.execPath, [main, 'check', ...scenario, ...flags])
    console.log(`check ${name} ${flags.join(' ')}: ${seconds(started)}. ${stdout.split('\n')[0]}`)
  }

const starting = performance.now()
const model = await startCluster({ inMemory: true })
console.log(`startCluster in memory: ${Math.round(performance.now() - starting)} ms`)
await model.stop()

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
