import { spawn, type ChildProcess } from 'node:child_process'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { messageOf, UsageError } from '../../observe/index.js'
import { asset } from '../assets.js'

interface RunOptions {
  /** The command only waits for a child, which is what has to be killed. */
  forks?: boolean
  /** Cgroups that the command makes, to be removed at the end. */
  cgroups?: string[]
  /** Default: the keeper's environment, and the cluster's directory. */
  env?: Record<string, string>
  cwd?: string
  /** The processes that it starts are killed with it. */
  ownGroup?: boolean
}

export type Order =
  | ({ type: 'start'; name: string; command: string; args: string[] } & RunOptions)
  | { type: 'kill'; name: string }
  | { type: 'close' }
export type Report = { type: 'ready'; directory: string } | { type: 'ended'; name: string }

const startLimitMs = 180_000

/** Our end of the process that runs the programs and owns the directory: see assets/testing/keeper.js. */
export class Keeper {
  readonly #process: ChildProcess
  readonly #exited: Promise<void>
  readonly #running = new Set<string>()
  #closed = false

  private constructor(
    process: ChildProcess,
    readonly directory: string,
  ) {
    this.#process = process
    this.#exited = new Promise((resolve) => process.once('exit', () => resolve()))
    void this.#exited.then(() => this.#running.clear())
    process.on('message', (report: Report) => report.type === 'ended' && this.#running.delete(report.name))
    // A forgotten cluster must not keep its caller from exiting.
    process.unref()
    process.channel?.unref()
  }

  static start(): Promise<Keeper> {
    // In a session of its own, it outlives a Ctrl-C or a kill of the caller's process group.
    const child = spawn(process.execPath, [asset('keeper.js')], {
      detached: true,
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      env: { ...process.env, NODE_OPTIONS: '' },
    })
    return new Promise((resolve, reject) => {
      child.on('error', reject)
      child.once('exit', () =>
        reject(
          new UsageError(
            `Cannot keep a cluster in ${tmpdir()}. Set TMPDIR to a folder that you can write to.`,
          ),
        ),
      )
      child.once(
        'message',
        (report: Report) => report.type === 'ready' && resolve(new Keeper(child, report.directory)),
      )
    })
  }

  /** Writes a file in the cluster's directory, and returns its path. */
  write(name: string, content: string): string {
    const path = join(this.directory, name)
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, content, { mode: 0o600 })
    return path
  }

  /** Starts a program in the cluster's directory, unless it is running. Its output goes to `<name>.log`. */
  run(name: string, command: string, args: string[], options: RunOptions = {}): void {
    if (this.#closed)
      throw new UsageError('This cluster has been stopped. Start another with startCluster().')
    if (this.#running.has(name)) return
    this.#running.add(name)
    this.#send({ type: 'start', name, command, args, ...options })
  }

  isRunning(name: string): boolean {
    return this.#running.has(name)
  }

  async kill(name: string): Promise<void> {
    this.#send({ type: 'kill', name })
    while (this.#running.has(name)) await delay(10)
  }

  /** Tries `probe` until it resolves. If one of the named programs ends first, fails with the end of its log. */
  async until(names: [string, ...string[]], probe: () => Promise<unknown>): Promise<void> {
    const deadline = performance.now() + startLimitMs
    for (;;) {
      const ended = names.find((name) => !this.#running.has(name))
      if (ended)
        throw new UsageError(`${ended} stopped while starting. Its log ends:\n${this.logTail(ended)}`)
      try {
        return void (await probe())
      } catch (error) {
        if (performance.now() > deadline)
          throw new UsageError(
            `${names[0]} was not ready after ${startLimitMs / 1000} s (${messageOf(error)}). ` +
              `Its log ends:\n${this.logTail(names[0])}`,
          )
      }
      await delay(100)
    }
  }

  /** Ends every program and removes the directory. */
  async close(): Promise<void> {
    this.#closed = true
    this.#process.ref()
    this.#send({ type: 'close' })
    await this.#exited
  }

  #send(order: Order): void {
    if (this.#process.connected) this.#process.send(order, () => {})
  }

  logTail(name: string): string {
    const log = readFileSync(join(this.directory, `${name}.log`), { encoding: 'utf8', flag: 'a+' })
    return log.trimEnd().split('\n').slice(-20).join('\n')
  }
}
