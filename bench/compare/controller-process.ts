import { spawn, type ChildProcess } from 'node:child_process'
import { closeSync, existsSync, openSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Contender } from './contenders.js'

export interface Usage {
  cpuSeconds: number
  peakMegabytes: number
}

interface Setting {
  kubeconfig: string
  /** Its working folder, where its log goes. */
  directory: string
  onCrash: (error: Error) => void
}

const ticksPerSecond = 100

/** A contender at work, as /proc shows it. */
export class ControllerProcess {
  readonly #child: ChildProcess
  readonly #directory: string
  readonly #ended: Promise<void>
  #stopping = false

  constructor({ command, args }: Contender, { kubeconfig, directory, onCrash }: Setting) {
    const logFile = join(directory, 'contender.log')
    const log = openSync(logFile, 'w')
    // Bare, as in a pod. The likes of GOGC and NODE_EXTRA_CA_CERTS would move the figures.
    const env = { PATH: process.env.PATH, KUBECONFIG: kubeconfig }
    this.#child = spawn(command, args, { cwd: directory, env, stdio: ['ignore', log, log] })
    this.#directory = directory
    closeSync(log)

    const kill = (): void => void this.#child.kill('SIGKILL')
    process.once('exit', kill)
    this.#ended = new Promise((resolve) => {
      this.#child.on('error', onCrash).on('close', (code, signal) => {
        process.off('exit', kill)
        if (!this.#stopping) {
          const lastWords = readFileSync(logFile, 'utf8').slice(-2000)
          onCrash(new Error(`The controller ended with ${signal ?? code}:\n${lastWords}`))
        }
        resolve()
      })
    })
  }

  /** Since it started, over all its threads. */
  usage(): Usage {
    const read = (file: string): string => readFileSync(`/proc/${this.#child.pid}/${file}`, 'utf8')
    const [user, system] = read('stat')
      .replace(/^.*\) /, '')
      .split(' ')
      .slice(11)
    return {
      cpuSeconds: (Number(user) + Number(system)) / ticksPerSecond,
      peakMegabytes: Number(/VmHWM:\s*(\d+)/.exec(read('status'))?.[1]) / 1024,
    }
  }

  /** Work goes on after the last status is written, such as the reconciles that its own writes set off. */
  async untilIdle(signal: AbortSignal): Promise<void> {
    for (let busy = true; busy;) {
      const before = this.usage().cpuSeconds
      await sleep(500, undefined, { signal })
      busy = this.usage().cpuSeconds - before > 1.5 / ticksPerSecond
    }
  }

  /** Calls of its reconcile function so far. Each contender writes them to a file on SIGUSR2. */
  async reconciles(signal: AbortSignal): Promise<number> {
    const file = join(this.#directory, 'reconciles')
    rmSync(file, { force: true })
    this.#child.kill('SIGUSR2')
    for (;;) {
      await sleep(20, undefined, { signal })
      const count = existsSync(file) && readFileSync(file, 'utf8')
      if (count) return Number(count)
    }
  }

  async stop(): Promise<void> {
    this.#stopping = true
    this.#child.kill('SIGTERM')
    // Long enough to write a CPU profile.
    const impatience = setTimeout(() => this.#child.kill('SIGKILL'), 20_000)
    await this.#ended
    clearTimeout(impatience)
  }
}
