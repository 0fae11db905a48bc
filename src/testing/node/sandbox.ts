import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process'
import { readFileSync, realpathSync } from 'node:fs'
import { access, mkdir, symlink } from 'node:fs/promises'
import { basename, delimiter, dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { asset } from '../assets.js'
import { apiServiceAddress } from '../cluster/control-plane.js'
import type { Keeper } from '../cluster/keeper.js'
import { runProgram } from '../programs/run.js'
import { cgroupParents } from './cgroups.js'
import { nodeAddress, nodeName } from './config.js'
import type { NodePrograms } from './requirements.js'

/** The node's namespaces and cgroups, and the ways to run a program in them: see assets/testing/node.sh. */
export class Sandbox {
  /** The folder with the node's files. Its `run`, `var/lib` and `var/log` are those of the node. */
  readonly state: string
  /** The node's PID 1, as this process sees it. */
  #pid = 0

  constructor(private readonly keeper: Keeper) {
    this.state = join(keeper.directory, 'node')
  }

  async create(programs: NodePrograms): Promise<void> {
    await this.#linkPrograms(programs)
    const own = basename(this.keeper.directory)
    const cgroups = cgroupParents().map(({ controllers, path }) => ({ controllers, path: join(path, own) }))
    this.keeper.write(
      'node/cgroups',
      cgroups.map(({ controllers, path }) => `${controllers} ${path}\n`).join(''),
    )
    const args = [asset('node.sh'), 'create', this.state, nodeAddress, apiServiceAddress, nodeName]
    this.keeper.run('node', 'sh', args, { forks: true, cgroups: cgroups.map(({ path }) => path) })
    await this.keeper.until(['node'], () => access(join(this.state, 'ready')))
    this.#pid = childOf(Number(readFileSync(join(this.state, 'pid'), 'utf8')))
  }

  /** Starts one of the node's own programs, under the keeper. */
  serve(name: string, args: string[]): void {
    const path = `PATH=${join(this.state, 'bin')}${delimiter}${process.env.PATH}`
    this.keeper.run(name, 'sh', this.#enter(['--net'], ['env', path, name, ...args]), { forks: true })
  }

  /** Starts a program that shares only the node's network, under the keeper. */
  serveOnNetwork(name: string, command: string, args: string[]): void {
    this.keeper.run(name, 'nsenter', [`--target=${this.#pid}`, '--net', '--', command, ...args])
  }

  ctr(args: string[], input?: AsyncIterable<Buffer>): Promise<string> {
    const ctr = [
      join(this.state, 'bin/ctr'),
      '--address=/run/containerd/containerd.sock',
      '--namespace=k8s.io',
    ]
    return runProgram('sh', this.#enter([], [...ctr, ...args]), { input })
  }

  spawn(command: string, args: readonly string[] = [], options: SpawnOptions = {}): ChildProcess {
    const child = spawn('/bin/sh', this.#command(command, args, options), options)
    // nsenter passes on no signal, but it ends the way its child does.
    const killWrapper = child.kill.bind(child)
    child.kill = (signal) => {
      const inner = child.exitCode === null && child.signalCode === null && childOf(child.pid)
      return inner ? process.kill(inner, signal) : killWrapper(signal)
    }
    return child
  }

  exec(command: string, args: readonly string[] = []): Promise<string> {
    return runProgram('/bin/sh', this.#command(command, args, {}))
  }

  #command(command: string, args: readonly string[], { cwd = '.' }: SpawnOptions): string[] {
    const folder = resolve(cwd instanceof URL ? fileURLToPath(cwd) : cwd)
    // nsenter's own --wd would open the folder outside the node, where the node's mounts do not show.
    return this.#enter([], ['env', `--chdir=${folder}`, '--', command, ...args])
  }

  #enter(more: string[], command: string[]): string[] {
    const namespaces = [`--target=${this.#pid}`, '--mount', '--pid', '--cgroup', '--uts', '--ipc', ...more]
    return [asset('node.sh'), 'enter', this.state, ...namespaces, '--', ...command]
  }

  async #linkPrograms({ kubelet, containerd, runc, busybox }: NodePrograms): Promise<void> {
    const beside = (name: string) => [name, join(dirname(realpathSync(containerd)), name)] as const
    const links = [
      ...Object.entries({ kubelet, containerd, runc, busybox }),
      beside('ctr'),
      beside('containerd-shim-runc-v2'),
    ]
    await mkdir(join(this.state, 'bin'), { recursive: true })
    for (const [name, path] of links) await symlink(realpathSync(path), join(this.state, 'bin', name))
  }
}

/** The id of a process's first child, or 0. */
function childOf(pid: number | undefined): number {
  try {
    return parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')) || 0
  } catch {
    return 0
  }
}
