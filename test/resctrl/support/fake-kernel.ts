import { basename, dirname } from 'node:path'
import { openResctrl, ResctrlPlugin, type FileSystem, type ThreadSource } from 'evenkeel/resctrl'
import { createLogger } from 'evenkeel/observe'

export const root = '/sys/fs/resctrl'
export const groupOf = (uid: string, controlGroup = '') =>
  `${root}${controlGroup && `/${controlGroup}`}/mon_groups/pod_${uid}`
export const systemError = (code: string) => Object.assign(new Error(code), { code })

/** resctrl and the cgroups, in memory. */
export class FakeKernel implements FileSystem, ThreadSource {
  rmids = Infinity
  /** With `useLimbo`, each rmdir adds one. The test empties it. */
  limbo = 0
  useLimbo = false
  folders = new Set([root, `${root}/info`, `${root}/mon_groups`])
  files = new Map([['/proc/filesystems', 'nodev\tresctrl\n']])
  /** The group that each thread is in. One that is not here is in the root. */
  placed = new Map<number, string>()
  /** Threads by cgroup. */
  cgroups = new Map<string, number[]>()
  exited = new Set<number>()
  vanished = new Set<string>()
  /** Error codes by "operation path". */
  faults = new Map<string, string>()
  calls: string[] = []
  before: (call: string) => unknown = () => {}

  groups = () => [...this.folders].filter((path) => basename(dirname(path)) === 'mon_groups').sort()
  threadsIn = (group: string) => [...this.placed].flatMap(([id, at]) => (at === group ? id : [])).sort()
  count = (operation: string) => this.calls.filter((call) => call.startsWith(`${operation} `)).length

  addControlGroup(name: string, threads: number[] = []) {
    this.folders.add(`${root}/${name}`).add(`${root}/${name}/mon_groups`)
    for (const id of threads) this.placed.set(id, `${root}/${name}`)
  }

  /** Holds the next such call until `release` is called. */
  hold(call: string) {
    let release = () => {}
    const reached = new Promise<void>((arrive) => {
      this.before = (made) => {
        if (made !== call) return
        this.before = () => {}
        arrive()
        return new Promise<void>((resolve) => (release = resolve))
      }
    })
    return { reached, release: () => release() }
  }

  async #enter(operation: string, path: string) {
    const call = `${operation} ${path}`
    this.calls.push(call)
    await this.before(call)
    const code = this.faults.get(call)
    if (code) throw systemError(code)
  }

  #require(folder: string) {
    if (!this.folders.has(folder)) throw systemError('ENOENT')
  }

  #controlGroupOf = (group = root) => group.replace(/\/mon_groups\/.*/, '')

  async mkdir(path: string) {
    await this.#enter('mkdir', path)
    this.#require(dirname(path))
    if (this.folders.has(path)) throw systemError('EEXIST')
    if (this.groups().length + this.limbo >= this.rmids) throw systemError(this.limbo ? 'EBUSY' : 'ENOSPC')
    this.folders.add(path)
  }

  async rmdir(path: string) {
    await this.#enter('rmdir', path)
    this.#require(path)
    this.drop(path)
  }

  drop(group: string) {
    this.folders.delete(group)
    for (const id of this.threadsIn(group)) this.placed.set(id, this.#controlGroupOf(group))
    if (this.useLimbo) this.limbo++
  }

  async openToAppend(path: string) {
    this.#require(dirname(path))
    return { write: (text: string) => this.#write(path, text), close: async () => {} }
  }

  async #write(path: string, text: string) {
    await this.#enter('write', path)
    const [group, id] = [dirname(path), Number(text)]
    this.#require(group)
    if (this.exited.has(id)) throw systemError('ESRCH')
    if (this.#controlGroupOf(this.placed.get(id)) !== this.#controlGroupOf(group)) throw systemError('EINVAL')
    this.placed.set(id, group)
  }

  async readFile(path: string) {
    await this.#enter('read', path)
    const text = this.files.get(path)
    if (text !== undefined) return text
    if (basename(path) !== 'tasks') throw systemError('ENOENT')
    const group = dirname(path)
    this.#require(group)
    return [...new Set([...this.placed.keys(), ...[...this.cgroups.values()].flat()])]
      .filter((id) => !this.exited.has(id))
      .filter((id) => this.placed.get(id) === group || this.#controlGroupOf(this.placed.get(id)) === group)
      .map((id) => `${id}\n`)
      .join('')
  }

  async subfolders(path: string) {
    await this.#enter('list', path)
    const below = [...this.folders, ...[...this.files.keys()].map(dirname)].filter(
      (it) => dirname(it) === path,
    )
    if (below.length === 0) this.#require(path)
    return [...new Set(below.map((folder) => basename(folder)))]
  }

  async access(path: string) {
    await this.#enter('access', path)
    if (!this.files.has(path)) this.#require(path)
  }

  async mountResctrl(path: string) {
    await this.#enter('mount', path)
    this.folders.add(path).add(`${path}/info`).add(`${path}/mon_groups`)
  }

  async listThreads(cgroupsPath: string) {
    await this.#enter('threads', cgroupsPath)
    return [...(this.cgroups.get(cgroupsPath) ?? [])]
  }

  async hasVanished(cgroupParent: string) {
    const vanished = this.vanished.has(cgroupParent)
    await this.#enter('vanished', cgroupParent)
    return vanished
  }
}

export const pod = (uid: string, id = `${uid}-sandbox`) => ({
  id,
  uid,
  name: `name-${uid}`,
  namespace: 'default',
  cgroupParent: `/kubepods/${uid}`,
})

export const container = (id: string, uid: string, podSandboxId = `${uid}-sandbox`) => ({
  id,
  podSandboxId,
  cgroupsPath: id,
})

export const update = (podUid: string, state: 'Exists' | 'Failed', total = 0, reconciled = 0) => ({
  type: 'AddOrUpdate',
  podUid,
  groupState: state === 'Exists' ? { type: state, path: groupOf(podUid) } : { type: state },
  totalContainers: total,
  reconciledContainers: reconciled,
})

export function recordingLog() {
  const lines: string[] = []
  const log = createLogger({ level: 'warn', write: (line) => lines.push(JSON.parse(line).msg) })
  return { log, warnings: lines }
}

export async function setUp(options = {}) {
  const kernel = new FakeKernel()
  const { log, warnings } = recordingLog()
  const resctrl = await openResctrl({ fileSystem: kernel })
  const plugin = new ResctrlPlugin({ resctrl, threads: kernel, log, ...options })
  kernel.calls = []
  return { kernel, resctrl, plugin, warnings }
}
