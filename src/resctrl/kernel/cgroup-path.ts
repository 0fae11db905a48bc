import { posix } from 'node:path'

/** systemd nests a slice one level for each dash: `a-b.slice` is at `a.slice/a-b.slice`. */
function expandSlice(slice: string): string {
  if (slice === '-.slice') return ''
  const words = (slice || 'system.slice').replace(/\.slice$/, '').split('-')
  return words.map((_, last) => `${words.slice(0, last + 1).join('-')}.slice`).join('/')
}

/** Whether this has the systemd form, `slice:runtime:id`. */
export const isSystemdPath = (path: string): boolean => /^[^:/]*:[^:/]*:[^:/]+$/.test(path)

/**
 * Turns a container's `cgroups_path` or a pod's `cgroup_parent` into a path below the hierarchy's root.
 * The root itself gives undefined: its threads are the whole machine's.
 */
export function cgroupFolder(path: string): string | undefined {
  const folder = posix.resolve('/', expand(path)).replace(/^\/sys\/fs\/cgroup(\/|$)/, '/')
  return folder === '/' ? undefined : folder
}

function expand(path: string): string {
  if (isSystemdPath(path)) {
    const [slice = '', runtime = '', id = ''] = path.split(':')
    return `${expandSlice(slice)}/${id.endsWith('.slice') ? id : `${runtime}-${id}.scope`}`
  }
  return /^[^/]+\.slice$/.test(path) ? expandSlice(path) : path
}
