import { spawn, type ChildProcess } from 'node:child_process'
import { mkdirSync } from 'node:fs'
import { connect, Server, Socket } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { messageOf } from '../../../base/usage-error.js'
import { asset } from '../../assets.js'
import { runProgram } from '../../programs/run.js'

export type Question = { type: 'listen' } | { type: 'connect'; port: number } | { type: 'count' }
type Answer = { count?: number; handle?: unknown }

const isRoot = (): boolean => process.getuid?.() === 0

/**
 * What a pod gives a program: a /var/run of its own, and if it is wanted a network of its own, in which its fixed ports
 * are free. The namespaces are held by assets/testing/sandbox.js.
 */
export class Sandbox {
  /** Those who wait for an answer, in the order in which they have asked. */
  readonly #asking: { resolve: (answer: Answer) => void; reject: (error: Error) => void }[] = []
  #doorway: Server | undefined
  #outsidePort = 0

  private constructor(
    private readonly holder: ChildProcess,
    /** What is written here is in its /var/run. */
    readonly varRun: string,
    readonly hasOwnNetwork: boolean,
  ) {
    let said = ''
    holder.stderr?.on('data', (chunk: Buffer) => (said += String(chunk)))
    holder.on('error', (error) => (said ||= error.message))
    holder.on('message', (answer: Answer, handle) => this.#asking.shift()?.resolve({ ...answer, handle }))
    holder.on('close', () => {
      for (const { reject } of this.#asking.splice(0))
        reject(new Error(said.split('\n')[0] || 'it has ended'))
    })
  }

  /** Rejects with the reason if this machine does not allow it. */
  static async open(folder: string, options: { cwd: string; ownNetwork: boolean }): Promise<Sandbox> {
    if (process.platform !== 'linux') throw new Error('this is not Linux')
    const { cwd, ownNetwork } = options
    mkdirSync(folder)
    const namespaces = [...(isRoot() ? [] : ['--map-root-user']), '--mount', ...(ownNetwork ? ['--net'] : [])]
    const holder = spawn(
      'unshare',
      [...namespaces, process.execPath, asset('sandbox.js'), folder, ...(ownNetwork ? ['network'] : [])],
      { cwd, detached: true, stdio: ['ignore', 'ignore', 'pipe', 'ipc'], env: { PATH: process.env.PATH } },
    )
    const sandbox = new Sandbox(holder, folder, ownNetwork)
    try {
      await sandbox.#nextAnswer()
      const [command, ...args] = sandbox.around(['true'])
      await runProgram(command, args)
      if (ownNetwork) await sandbox.#openDoorway()
      return sandbox
    } catch (error) {
      sandbox.close()
      throw new Error(messageOf(error), { cause: error })
    }
  }

  get serviceAccountFolder(): string {
    return join(this.varRun, 'secrets/kubernetes.io/serviceaccount')
  }

  /** A command that runs this one inside. */
  around(words: string[]): [string, ...string[]] {
    const user = isRoot() ? [] : ['--user', '--preserve-credentials']
    const network = this.hasOwnNetwork ? ['--net'] : []
    return ['nsenter', `--target=${this.holder.pid}`, ...user, '--mount', ...network, '--wd', '--', ...words]
  }

  /** The port inside that from now on leads to this one on the machine's loopback. */
  portTo(outsidePort: number): number {
    this.#outsidePort = outsidePort
    const address = this.#doorway?.address()
    return address && typeof address === 'object' ? address.port : outsidePort
  }

  /** Resolves to `undefined` if nothing listens on that port inside. */
  async connect(port: number): Promise<Socket | undefined> {
    const { handle } = await this.#ask({ type: 'connect', port })
    return handle instanceof Socket ? handle : undefined
  }

  /** Whether a program has tried to reach something that its own network does not have. */
  async hasCalledOut(): Promise<boolean> {
    return this.hasOwnNetwork && (await this.#ask({ type: 'count' })).count !== 0
  }

  close(): void {
    this.#doorway?.close()
    this.holder.kill('SIGKILL')
  }

  async #openDoorway(): Promise<void> {
    const { handle } = await this.#ask({ type: 'listen' })
    if (!(handle instanceof Server)) throw new Error('it cannot listen in a network namespace')
    this.#doorway = handle.on('connection', (inside) => {
      const outside = connect({ port: this.#outsidePort, host: '127.0.0.1', noDelay: true })
      pipeline(inside.setNoDelay(), outside, inside, () => {})
    })
  }

  #ask(question: Question): Promise<Answer> {
    if (!this.holder.connected) return Promise.reject(new Error("The program's sandbox has ended"))
    this.holder.send(question)
    return this.#nextAnswer()
  }

  #nextAnswer(): Promise<Answer> {
    return new Promise((resolve, reject) => this.#asking.push({ resolve, reject }))
  }
}
