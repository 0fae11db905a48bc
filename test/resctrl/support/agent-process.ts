import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { get, sample } from './scrape.js'

export const main = fileURLToPath(new URL('../../../dist/cli/main.js', import.meta.url))

/** Every path is given, so that no test can reach the machine's own runtime or resctrl. */
export const agentArguments = ({ socket, resctrlRoot, cgroupRoot, flags = [] }) => [
  ...[main, 'resctrl', '--nri-socket', socket, '--resctrl-root', resctrlRoot, '--cgroup-root', cgroupRoot],
  ...['--metrics-bind-address', '127.0.0.1:0', '--health-probe-bind-address', '127.0.0.1:0'],
  ...flags,
]

/** Runs `evenkeel resctrl`, and waits until it has started. */
export async function runAgent(paths, env = {}, launch = spawn) {
  const child = launch(process.execPath, agentArguments(paths), {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'inherit', 'pipe'],
  })
  const exited = once(child, 'exit')
  const log: string[] = []
  const ports = await new Promise<Record<string, number>>((resolve, reject) => {
    createInterface({ input: child.stderr }).on('line', (line) => {
      log.push(line)
      if (line.includes('has started')) resolve(JSON.parse(line))
    })
    child.on('close', () => reject(new Error(`The agent did not start: ${log.join('\n')}`)))
  })
  const metrics = async () => (await get(ports.metricsPort, '/metrics')).body
  return {
    pid: child.pid,
    log,
    metrics,
    metric: async (name: string, label?: string) => sample(await metrics(), name, label),
    readiness: async () => (await get(ports.healthProbePort, '/readyz')).body,
    /** Returns the exit code. */
    async stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal)
      return (await exited)[0]
    },
  }
}
