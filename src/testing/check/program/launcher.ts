import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { connect, type Socket } from 'node:net'
import { delimiter, dirname, join, resolve } from 'node:path'
import { messageOf } from '../../../base/usage-error.js'
import { findClusterConfig } from '../../../kube/auth/kubeconfig.js'
import { Keeper } from '../../cluster/keeper.js'
import { formatKubeconfig } from '../../kubeconfig.js'
import type { FaultProxy } from '../../proxy/proxy.js'
import { wordsOf } from './command.js'
import { Sandbox } from './sandbox.js'

/** What is started. */
export interface Command {
  line: string
  cwd: string
  /** Comes first on its PATH. */
  programs?: string | undefined
  /** Its service account's. */
  namespace: string
  /** Writes the files that it expects into this folder, and returns what leads it to them. */
  furnish?(folder: string, isInPod: boolean): { args: string[]; env: Record<string, string> }
}

/** Starts a program's processes, one at a time, in as much of a pod as this machine allows. */
export class Launcher {
  /** Why there is no sandbox, or none with a network of its own. */
  obstacle: string | undefined
  #sandbox: Sandbox | undefined
  #furnished: { args: string[]; env: Record<string, string> } | undefined
  #current: string | undefined
  #turn: Promise<unknown> = Promise.resolve()
  #waiting = 0
  #sandboxes = 0

  private constructor(
    private readonly command: Command,
    private readonly keeper: Keeper,
  ) {}

  static async open(command: Command): Promise<Launcher> {
    return new Launcher(command, await Keeper.start())
  }

  get isInPod(): boolean {
    return this.#sandbox !== undefined
  }

  get hasOwnNetwork(): boolean {
    return this.#sandbox?.hasOwnNetwork ?? false
  }

  /** Whether no process runs, and none is about to. */
  get isIdle(): boolean {
    return this.#waiting === 0 && !(this.#current && this.isRunning(this.#current))
  }

  /** Gives later processes new surroundings. */
  async moveIn({ ownNetwork }: { ownNetwork: boolean }): Promise<void> {
    await this.#inTurn(async () => {
      await this.#stopCurrent()
      this.#sandbox?.close()
      this.#sandbox =
        (ownNetwork ? await this.#openSandbox(true) : undefined) ?? (await this.#openSandbox(false))
      this.#furnished = this.command.furnish?.(join(this.keeper.directory, 'volumes'), this.isInPod)
    })
  }

  /** Ends the process before it, runs `meanwhile`, and starts one that reaches the cluster through this proxy. */
  start(name: string, proxy: FaultProxy, meanwhile?: () => Promise<void>): Promise<void> {
    return this.#inTurn(async () => {
      await this.#stopCurrent()
      await meanwhile?.()
      const { line, cwd, programs } = this.command
      const home = join(this.keeper.directory, name)
      mkdirSync(home)
      const env = {
        ...this.#furnished?.env,
        PATH: [programs ?? [], process.env.PATH ?? []].flat().join(delimiter),
        HOME: home,
        ...this.#signIn(name, proxy),
      }
      const words = wordsOf(line, env)
      words.push(...(this.#furnished?.args ?? []))
      const [program, ...args] = this.#sandbox?.around(words) ?? words
      this.#current = name
      this.keeper.run(name, program, args, { env, cwd: resolve(cwd), ownGroup: true })
    })
  }

  stop(name: string): Promise<void> {
    return this.#inTurn(() => this.keeper.kill(name))
  }

  isRunning(name: string): boolean {
    return this.keeper.isRunning(name)
  }

  logFileOf(name: string): string {
    return join(this.keeper.directory, `${name}.log`)
  }

  /** Resolves to `undefined` if the program does not listen on that port. */
  async connect(port: number): Promise<Socket | undefined> {
    if (this.#sandbox?.hasOwnNetwork) return this.#sandbox.connect(port)
    const socket = connect(port, '127.0.0.1')
    return once(socket, 'connect').then(
      () => socket,
      () => undefined,
    )
  }

  async hasCalledOut(): Promise<boolean> {
    return (await this.#sandbox?.hasCalledOut()) ?? false
  }

  async close(): Promise<void> {
    await this.#turn
    this.#sandbox?.close()
    await this.keeper.close()
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    this.#waiting++
    const done = this.#turn.then(work).finally(() => this.#waiting--)
    this.#turn = done.catch(() => {})
    return done
  }

  async #stopCurrent(): Promise<void> {
    if (this.#current) await this.keeper.kill(this.#current)
  }

  #openSandbox(ownNetwork: boolean): Promise<Sandbox | undefined> {
    const folder = join(this.keeper.directory, `run-${++this.#sandboxes}`)
    return Sandbox.open(folder, { cwd: this.command.cwd, ownNetwork }).catch(
      (error: unknown) => void (this.obstacle = messageOf(error)),
    )
  }

  /** A kubeconfig and a pod's service account, which both lead to the proxy. */
  #signIn(name: string, proxy: FaultProxy): Record<string, string> {
    const sandbox = this.#sandbox
    if (!sandbox) return { KUBECONFIG: proxy.kubeconfig }
    const { ca, token, namespace } = credentialsOf(proxy)
    const port = String(sandbox.portTo(Number(new URL(proxy.server).port)))
    writeFiles(sandbox.serviceAccountFolder, { token, 'ca.crt': ca, namespace: this.command.namespace })
    const server = `https://127.0.0.1:${port}`
    return {
      KUBECONFIG: this.keeper.write(
        `${name}.kubeconfig`,
        formatKubeconfig({ server, ca, credential: { token }, namespace }),
      ),
      KUBERNETES_SERVICE_HOST: '127.0.0.1',
      KUBERNETES_SERVICE_PORT: port,
    }
  }
}

export function credentialsOf({ kubeconfig }: FaultProxy): { ca: string; token: string; namespace: string } {
  const { cluster, user, namespace } = findClusterConfig({ kubeconfig })
  const ca = Buffer.from(cluster['certificate-authority-data'] ?? '', 'base64').toString()
  return { ca, token: user.token ?? '', namespace }
}

export function writeFiles(folder: string, files: Record<string, string>): void {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content, { mode: 0o600 })
  }
}
