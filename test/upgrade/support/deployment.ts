import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { applyManifests, startFaultProxy } from 'evenkeel/testing'
import { expect, onTestFinished } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { runProgram } from '../../../src/testing/programs/run.js'

const modules = ['agents', 'notebooks']

/** Applies a build's CRDs, and runs its controllers as a process, behind a proxy that records their requests. */
export async function deploy(
  build: string,
  cluster: { kubeconfig: string },
  env: Record<string, string>,
  { more = [] as string[], until = 'Started' } = {},
) {
  const main = join(build, 'dist/cli/main.js')
  const crds = parseAllDocuments(await runProgram(process.execPath, [main, 'crds', ...modules]))
  await applyManifests(
    cluster,
    crds.map((document) => document.toJS()),
  )

  const proxy = await startFaultProxy({ kubeconfig: cluster.kubeconfig })
  const flags = ['--leader-elect', '--metrics-bind-address=0', '--health-probe-bind-address=0']
  const child = spawn(process.execPath, [main, 'run', ...modules, ...flags, ...more], {
    env: { ...env, KUBECONFIG: proxy.kubeconfig },
    stdio: ['ignore', 'inherit', 'pipe'],
  })
  const exited = once(child, 'close')
  let log = ''
  child.stderr.on('data', (text) => (log += text))
  onTestFinished(async ({ task }) => {
    child.kill('SIGKILL')
    await exited
    await proxy.stop()
    if (task.result?.state === 'fail') console.error(`The log of ${main}:\n${log}`)
  })
  await expect.poll(() => log).toContain(`"msg":"${until}"`)

  return {
    proxy,
    log: () => log,
    /** Stops it as a rollout would. */
    async stop() {
      child.kill('SIGTERM')
      expect(await exited).toEqual([0, null])
    },
  }
}
