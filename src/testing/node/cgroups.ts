import { readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { UsageError } from '../../observe/index.js'

/** A cgroup under which the node can have its own. `controllers` is `unified` for cgroup v2. */
export interface CgroupParent {
  controllers: string
  path: string
}

type Read = (path: string) => string

const root = '/sys/fs/cgroup'
const needed = ['cpu', 'memory', 'pids']

/** One for each hierarchy, as near to this process as can be, so that its limits hold for pods too. */
export function cgroupParents(read: Read = (path) => readFileSync(path, 'utf8')): CgroupParent[] {
  const mounts = lines(read('/proc/self/mountinfo')).map(parseMount)
  const own = lines(read('/proc/self/cgroup')).map((line) => {
    const [, controllers = '', ...path] = line.split(':')
    return { controllers, path: path.join(':') }
  })
  const pathIn = (mount: Mount, path: string) => join(mount.at, relative(mount.root, path))

  const unified = mounts.findLast(({ at }) => at === root)
  if (unified?.type === 'cgroup2') {
    const path = own.find(({ controllers }) => controllers === '')?.path ?? '/'
    return [{ controllers: 'unified', path: nearestThatDelegates(pathIn(unified, path), read) }]
  }

  const parents = own.flatMap(({ controllers, path }) => {
    const [first = ''] = controllers.split(',')
    const mount = mounts.findLast(({ type, options }) => type === 'cgroup' && options.includes(first))
    return mount && !first.startsWith('name=') ? [{ controllers, path: pathIn(mount, path) }] : []
  })
  const absent = needed.filter(
    (name) => !parents.some(({ controllers }) => controllers.split(',').includes(name)),
  )
  if (absent.length > 0)
    throw new UsageError(
      `A node needs the cgroup controllers ${absent.join(', ')}: mount them under ${root}.`,
    )
  return parents
}

/** Turning controllers on in a cgroup that is not ours would be a change to the machine. */
function nearestThatDelegates(path: string, read: Read): string {
  const enabled = read(join(path, 'cgroup.subtree_control')).split(/\s+/)
  if (needed.every((name) => enabled.includes(name))) return path
  if (path !== root) return nearestThatDelegates(dirname(path), read)
  throw new UsageError(
    `A node needs cgroup controllers that are off: write "+cpu +memory +pids" to ${root}/cgroup.subtree_control.`,
  )
}

type Mount = ReturnType<typeof parseMount>

function parseMount(line: string) {
  const [mount = '', fileSystem = ''] = line.split(' - ')
  const [, , , root = '', at = ''] = mount.split(' ')
  const [type, , options = ''] = fileSystem.split(' ')
  return { root, at, type, options: options.split(',') }
}

const lines = (text: string) => text.trim().split('\n')
