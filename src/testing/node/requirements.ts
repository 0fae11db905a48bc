import { spawnSync } from 'node:child_process'
import { accessSync, constants, existsSync, realpathSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { messageOf, UsageError } from '../../observe/index.js'
import { installed, onPath } from '../programs/find.js'
import { cgroupParents } from './cgroups.js'

export const nodePrograms = [
  'kube-scheduler',
  'kubelet',
  'containerd',
  'runc',
  'cni-bridge',
  'busybox',
] as const
export type NodePrograms = Record<(typeof nodePrograms)[number], string>

/**
 * Why `startCluster({ node: true })` cannot work here, in one line, or undefined if nothing speaks against it.
 * Programs that can be downloaded do not count.
 *
 * @example
 * describe.skipIf(whyNoNode())('with real pods', () => {})
 */
export function whyNoNode(): string | undefined {
  if (process.platform !== 'linux') return 'A node needs Linux.'
  if (process.geteuid?.() !== 0) return 'A node needs root.'
  const tool = ['unshare', 'nsenter', 'mount', 'tar'].find((name) => !onPath(name))
  if (tool) return `A node needs ${tool} on PATH: install util-linux, mount and tar.`
  if (
    spawnSync('unshare', ['--mount', '--net', '--cgroup', '--pid', '--fork', '--mount-proc', 'true'])
      .status !== 0
  )
    return 'A node needs the right to make namespaces: if this is a container, make it privileged.'
  if (!existsSync('/proc/thread-self/children'))
    return 'A node needs a kernel built with CONFIG_PROC_CHILDREN.'
  if (existsSync(tmpdir()) && /^\/(run|var\/lib|var\/log)(\/|$)/.test(realpathSync(tmpdir())))
    return `A node cannot keep its state in ${tmpdir()}: set TMPDIR to a folder outside /run, /var/lib and /var/log.`
  if (!installed('busybox'))
    return 'A node needs a static busybox on PATH: install the package busybox-static.'
  try {
    for (const { path } of cgroupParents()) accessSync(path, constants.W_OK)
  } catch (error) {
    return error instanceof UsageError
      ? error.message
      : `A node needs cgroups that it can write to (${messageOf(error)}).`
  }
  return undefined
}
