import type { Container, Pod, Volume, VolumeMount } from '../kube/kinds.js'
import type { GitAuthor } from './checkout.js'
import { gitContainer, reportedCommit, terminationLog, type GitContainerOptions } from './container.js'
import type { GitSource } from './source.js'

/** Options of {@link push}. */
export interface PushOptions extends GitContainerOptions {
  /** The volume that holds the clone. */
  workspace: VolumeMount
  /** The clone's folder within the workspace. */
  folder: string
  branch: string
  /** The commit that the work began with. If the work ends there too, nothing is pushed. */
  base?: string
  /** The commit for what is uncommitted. Give each try the same, so that all make the same commit. */
  remainder: { author: GitAuthor; message: string; time: Date }
}

/** The containers and volumes of a pod that pushes. Add the workspace's volume. */
export interface Push {
  initContainers: Container[]
  containers: Container[]
  volumes: Volume[]
}

/**
 * The parts of a pod that pushes the work in a clone to a branch, never by force. It is safe to run again. One container
 * reads the clone and another has the credentials, so that no hook, setting or link in the clone can reach them.
 * `checkoutFailure` classifies a failure of either.
 *
 * @example
 * const remainder = { author, message: 'Update the lock file', time: new Date(metadata.creationTimestamp) }
 * const pod = push(spec.git, { name: 'git-push', workspace, folder: 'repo', branch: 'update', remainder })
 */
export function push({ url, credentialsSecret }: GitSource, options: PushOptions): Push {
  const { name, workspace, folder, branch, base = '', remainder } = options
  const { author, message, time } = remainder
  const handover = { name: `evenkeel-${name}-handover`, mountPath: '/evenkeel-handover' }
  const identity = (role: string): Record<string, string> => ({
    [`GIT_${role}_NAME`]: author.name,
    [`GIT_${role}_EMAIL`]: author.email,
    [`GIT_${role}_DATE`]: `@${Math.floor(time.getTime() / 1000)} +0000`,
  })
  const packer = gitContainer(
    { ...options, name: `${name}-pack` },
    {
      script: 'pack',
      args: [`${workspace.mountPath}/${folder}`, handover.mountPath, message],
      env: { ...identity('AUTHOR'), ...identity('COMMITTER') },
      mounts: [{ ...workspace, readOnly: true }, handover],
    },
  )
  const pusher = gitContainer(options, {
    script: 'push',
    args: [url, branch, handover.mountPath, base],
    env: {},
    commitFile: terminationLog,
    mounts: [{ ...handover, readOnly: true }],
    credentialsSecret,
  })
  return {
    initContainers: [packer.container],
    containers: [pusher.container],
    volumes: [{ name: handover.name, emptyDir: {} }, ...pusher.volumes],
  }
}

/**
 * The commit that the container of this name has pushed or found on the branch. It is `base` if nothing has changed.
 *
 * @example
 * return { status: { commit: pushedCommit(pod, 'git-push') } }
 */
export const pushedCommit = (pod: Pick<Pod, 'status'>, container: string): string | undefined =>
  reportedCommit(pod, container)
