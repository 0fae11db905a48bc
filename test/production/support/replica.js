import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

/** @param {string} relative */
const path = (relative) => fileURLToPath(new URL(relative, import.meta.url))
export const main = path('../../../dist/cli/main.js')
export const errandsModule = path('errands.js')
export const timedErrandsModule = path('timed-errands.js')

/**
 * Starts `evenkeel run --leader-elect` on the errands controller, as a process of its own.
 *
 * @param {string} name
 * @param {{ kubeconfig: string, flags?: string[], nodeFlags?: string[], module?: string, env?: object }} options
 */
export function startReplica(name, { kubeconfig, flags = [], nodeFlags = [], module = errandsModule, env }) {
  const unserved = ['--metrics-bind-address=0', '--health-probe-bind-address=0']
  const command = [...nodeFlags, main, 'run', module, '--leader-elect', ...unserved, ...flags]
  const child = spawn(process.execPath, command, {
    env: { ...process.env, ...env, KUBECONFIG: kubeconfig, REPLICA: name },
    stdio: ['ignore', 'inherit', 'pipe'],
  })
  /** @type {string[]} */
  const lines = []
  const reader = createInterface({ input: child.stderr }).on('line', (line) => lines.push(line))
  const exited = once(child, 'close').then(([code, signal]) => code ?? signal)
  const kill = () => child.kill('SIGKILL')
  process.on('exit', kill)
  void exited.then(() => process.off('exit', kill))
  /** @param {string} text */
  const hasSaid = (text) => lines.some((line) => line.includes(text))

  return {
    ...{ name, lines, exited, hasSaid },
    /** @param {NodeJS.Signals} signal */
    signal: (signal) => void child.kill(signal),
    /** Whether it is frozen or gone. */
    isStopped: () =>
      child.signalCode !== null || /\) [TZ] /.test(readFileSync(`/proc/${child.pid}/stat`, 'utf8')),
    /** Resolves once its log holds this text. @param {string} text @returns {Promise<void>} */
    says: (text) =>
      new Promise((resolve, reject) => {
        /** @param {string} line */
        const look = (line) => line.includes(text) && resolve()
        lines.forEach(look)
        reader.on('line', look)
        void exited.then(() => reject(new Error(`${name} ended before "${text}":\n${lines.join('\n')}`)))
      }),
  }
}
