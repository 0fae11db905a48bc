import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url))
export const main = path('../../../dist/cli/main.js')
export const errandsModule = path('errands.js')

/** Starts `evenkeel run --leader-elect` on the errands controller, as a process of its own. */
export function startReplica(name, { kubeconfig, flags = [], nodeFlags = [] }) {
  const unserved = ['--metrics-bind-address=0', '--health-probe-bind-address=0']
  const command = [...nodeFlags, main, 'run', errandsModule, '--leader-elect', ...unserved, ...flags]
  const child = spawn(process.execPath, command, {
    env: { ...process.env, KUBECONFIG: kubeconfig, REPLICA: name },
    stdio: ['ignore', 'inherit', 'pipe'],
  })
  const lines = []
  const reader = createInterface({ input: child.stderr }).on('line', (line) => lines.push(line))
  const exited = once(child, 'close').then(([code, signal]) => code ?? signal)
  const kill = () => child.kill('SIGKILL')
  process.on('exit', kill)
  void exited.then(() => process.off('exit', kill))
  const hasSaid = (text) => lines.some((line) => line.includes(text))

  return {
    ...{ name, lines, exited, hasSaid },
    signal: (signal) => void child.kill(signal),
    /** Resolves once its log holds this text. */
    says: (text) =>
      new Promise((resolve, reject) => {
        const look = (line) => line.includes(text) && resolve()
        lines.forEach(look)
        reader.on('line', look)
        void exited.then(() => reject(new Error(`${name} ended before "${text}":\n${lines.join('\n')}`)))
      }),
  }
}
