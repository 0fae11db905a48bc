import { dirname, join, resolve } from 'node:path'
import { messageOf, UsageError } from '../../observe/index.js'
import { ifMissing, ResctrlError } from '../errors.js'
import { cgroupFolder, isSystemdPath } from './cgroup-path.js'
import { parseIds, systemFiles, type FileSystem } from './file-system.js'

/** Where thread ids come from. */
export interface ThreadSource {
  /** Every thread of a container, given its NRI `cgroups_path`. None once it has exited. */
  listThreads(cgroupsPath: string): Promise<number[]>
  /** Whether a pod's cgroup is certainly gone, given its NRI `cgroup_parent`. */
  hasVanished(cgroupParent: string): Promise<boolean>
  /** Whether a container that has no threads has certainly exited. Default: `hasVanished`, given its `cgroups_path`. */
  hasExited?(cgroupsPath: string): Promise<boolean>
}

/** Options of {@link openCgroups}. */
export interface CgroupOptions {
  /** The host's cgroup mount, v1 or v2. Default: `/sys/fs/cgroup`. */
  root?: string
  /** Default: the machine's own. */
  fileSystem?: FileSystem
}

export class HiddenThreads extends ResctrlError {
  constructor() {
    const fix = "Run the agent in the host's PID namespace: set hostPID: true on its pod."
    super('NoPermission', `Containers' threads are hidden from this PID namespace. ${fix}`)
  }
}

// `pids` is first because `pids.current` also counts threads that are hidden from this PID namespace.
const v1Controllers = ['pids', 'cpu', 'cpu,cpuacct', 'memory']
// Each pass searches these services for every exited container, so only container runtimes are matched.
const runtimeService = /(containerd|crio|k0s|k3s|rke2).*\.service$/

/**
 * Reads threads from the host's cgroups, for containerd and CRI-O with either cgroup driver.
 *
 * @example
 * const threads = await openCgroups({ root: '/host/sys/fs/cgroup' })
 */
export async function openCgroups(options: CgroupOptions = {}): Promise<ThreadSource> {
  const { root = '/sys/fs/cgroup', fileSystem: files = systemFiles } = options
  const fix = "Mount the host's /sys/fs/cgroup, and name it with --cgroup-root."
  try {
    if (await exists(files, join(root, 'cgroup.controllers'))) {
      return new Cgroups(files, resolve(root), 'cgroup.threads')
    }
    for (const controller of v1Controllers) {
      const hierarchy = resolve(root, controller)
      if (await exists(files, hierarchy)) return new Cgroups(files, hierarchy, 'tasks')
    }
  } catch (cause) {
    throw new UsageError(`Cannot read the cgroups at ${root} (${messageOf(cause)}). ${fix}`, { cause })
  }
  throw new UsageError(`${root} holds neither cgroup v2 nor a pids, cpu or memory hierarchy. ${fix}`)
}

const exists = (files: FileSystem, path: string): Promise<boolean> =>
  files.access(path).then(() => true, ifMissing(false))

class Cgroups implements ThreadSource {
  readonly #files: FileSystem
  readonly #root: string
  readonly #threadsFile: 'cgroup.threads' | 'tasks'

  constructor(files: FileSystem, root: string, threadsFile: 'cgroup.threads' | 'tasks') {
    this.#files = files
    this.#root = root
    this.#threadsFile = threadsFile
  }

  async listThreads(cgroupsPath: string): Promise<number[]> {
    for await (const folder of this.#candidateFolders(cgroupsPath)) {
      const listed = await this.#walk(folder)
      if (!listed) continue
      // Threads of another PID namespace are listed as 0 by v2, and left out by v1.
      const visible = listed.filter((id) => id > 0)
      if (visible.length === 0 && (listed.length > 0 || (await this.#countsThreads(folder)))) {
        throw new HiddenThreads()
      }
      return visible
    }
    return []
  }

  async hasVanished(cgroupParent: string): Promise<boolean> {
    const folder = cgroupFolder(cgroupParent)
    if (folder === undefined || (await exists(this.#files, this.#root + folder))) return false
    // If the folder above is missing too, this is not the mount that holds the pods.
    return exists(this.#files, this.#root + dirname(folder))
  }

  async hasExited(cgroupsPath: string): Promise<boolean> {
    // Of the v1 hierarchies, only `pids` can tell an empty cgroup from one whose threads are hidden.
    const proof = this.#threadsFile === 'tasks' ? 'pids.current' : this.#threadsFile
    const folder = cgroupFolder(cgroupsPath)
    return (
      (folder !== undefined && (await exists(this.#files, join(this.#root, folder, proof)))) ||
      this.hasVanished(cgroupsPath)
    )
  }

  async *#candidateFolders(cgroupsPath: string): AsyncGenerator<string> {
    const folder = cgroupFolder(cgroupsPath)
    if (folder !== undefined) yield this.#root + folder
    if (!isSystemdPath(cgroupsPath)) return
    // A runtime that is not set up for systemd takes the name literally, in or beside its own service.
    const slice = join(this.#root, 'system.slice')
    yield join(this.#root, cgroupsPath)
    yield join(slice, cgroupsPath)
    for (const service of await this.#files.subfolders(slice).catch(ifMissing([]))) {
      if (runtimeService.test(service)) yield join(slice, service, cgroupsPath)
    }
  }

  /** The ids in a cgroup and all below it, or undefined if there is no such cgroup. */
  async #walk(folder: string): Promise<number[] | undefined> {
    const children = await this.#files.subfolders(folder).catch(ifMissing(undefined))
    if (!children) return undefined
    const lists = [await this.#readIds(join(folder, this.#threadsFile))]
    for (const child of children) lists.push((await this.#walk(join(folder, child))) ?? [])
    return lists.flat()
  }

  async #countsThreads(folder: string): Promise<boolean> {
    if (this.#threadsFile !== 'tasks') return false
    const [count = 0] = await this.#readIds(join(folder, 'pids.current'))
    return count > 0
  }

  async #readIds(file: string): Promise<number[]> {
    return parseIds(await this.#files.readFile(file).catch(ifMissing('')))
  }
}
