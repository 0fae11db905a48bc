import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { applyManifests, startFaultProxy } from 'evenkeel/testing'
import { expect, onTestFinished, vi } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { runProgram } from '../../../src/testing/programs/run.js'

const mainOf = (build: string) => join(build, 'dist/cli/main.js')

/** Like `expect.poll`, but it also works in a hook. */
export const eventually = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 60_000, interval: 100 })

/** Applies what a command of a build prints, such as `crds`. */
export async function applyOutput(build: string, cluster: { kubeconfig: string }, args: string[], env = {}) {
  const yaml = await runProgram(process.execPath, [mainOf(build), ...args], { env })
  return applyManifests(
    cluster,
    parseAllDocuments(yaml).map((document) => document.toJS()),
  )
}

/** Starts a build's `evenkeel run` as a process, behind a proxy that records its requests. */
export async function startManager(build: string, kubeconfig: string, args: string[], env = {}) {
  const proxy = await startFaultProxy({ kubeconfig })
  const flags = ['--leader-elect', '--metrics-bind-address=0', '--health-probe-bind-address=0']
  const child = spawn(process.execPath, [mainOf(build), 'run', ...args, ...flags], {
    env: { ...env, KUBECONFIG: proxy.kubeconfig },
    stdio: ['ignore', 'inherit', 'pipe'],
  })
  const exited = once(child, 'close')
  let log = ''
  child.stderr.on('data', (text) => (log += text))

  return {
    build,
    proxy,
    exited,
    log: () => log,
    logs: (message: string) => eventually(() => expect(log).toContain(`"msg":"${message}"`)),
    printLog: () => console.error(`The log of ${mainOf(build)}:\n${log}`),
    /** Stops it as a rollout would. */
    async stop() {
      child.kill('SIGTERM')
      expect(await exited).toEqual([0, null])
    },
    async kill() {
      child.kill('SIGKILL')
      await exited
      await proxy.stop()
    },
  }
}
export type Manager = Awaited<ReturnType<typeof startManager>>

/** Applies a build's CRDs, and runs its built-in controllers until the test ends. */
export async function deploy(
  build: string,
  cluster: { kubeconfig: string },
  env: Record<string, string>,
  { more = [] as string[], until = 'Started' } = {},
) {
  const modules = ['agents', 'notebooks']
  await applyOutput(build, cluster, ['crds', ...modules])
  const manager = await startManager(build, cluster.kubeconfig, [...modules, ...more], env)
  onTestFinished(async ({ task }) => {
    await manager.kill()
    if (task.result?.state === 'fail') manager.printLog()
  })
  await manager.logs(until)
  return manager
}
