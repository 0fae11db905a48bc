import type { Container, EnvVar, Pod, Volume, VolumeMount } from '../kube/kinds.js'
import { gitContainer, reportedCommit, terminationLog, type GitContainerOptions } from './container.js'
import type { ScriptName } from './scripts.js'
import type { GitSource } from './source.js'

/** Options of {@link checkout}. */
export interface CheckoutOptions extends GitContainerOptions {
  /** The volume to check out into, as the main container mounts it too. */
  workspace: VolumeMount
  /** The checkout's folder within the workspace. */
  folder: string
  /** The file to write the commit to. Default: the termination message, where `checkedOutCommit` reads it. */
  commitFile?: string
}

/** An init container, and the volumes to add to its pod. */
export interface Checkout {
  container: Container
  volumes: Volume[]
}

/**
 * The init container that checks a repository out. It meets the `restricted` Pod Security Standard, and no other
 * container gets the credentials. Any user may write in the checkout.
 *
 * @example
 * const workspace = { name: 'work', mountPath: '/workspace' }
 * const { container, volumes } = checkout(spec.git, { name: 'git-clone', workspace, folder: 'repo' })
 */
export const checkout = (source: GitSource, options: CheckoutOptions): Checkout =>
  initContainer('fetch', source, options, {})

/** The author of commits. */
export interface GitAuthor {
  name: string
  email: string
}

/** Options of {@link clone}. */
export interface CloneOptions extends CheckoutOptions {
  /** A clone with this id that an earlier pod has left is kept as it is. Anything else in the folder is moved aside. */
  id: string
  author: GitAuthor
  /** The branch to work on if the ref is not a branch. */
  fallbackBranch: string
  /** The branch to work on, whatever the ref is. The clone fails if a push to it would be rejected already. */
  pushBranch?: string
  /** The commit to start from, where the ref may have moved since an earlier clone. */
  commit?: string
}

/**
 * As {@link checkout}, for a repository to work in: it has a branch, the history, an author and the remote `origin`.
 *
 * @example
 * const author = { name: 'Updater', email: 'updater@example.com' }
 * const { container, volumes } = clone(spec.git, { ...options, id: metadata.uid, author, fallbackBranch: 'update' })
 */
export const clone = (source: GitSource, options: CloneOptions): Checkout =>
  initContainer('clone', source, options, {
    CLONE_ID: options.id,
    AUTHOR_NAME: options.author.name,
    AUTHOR_EMAIL: options.author.email,
    FALLBACK_BRANCH: options.fallbackBranch,
    PUSH_BRANCH: options.pushBranch,
    COMMIT: options.commit,
  })

function initContainer(
  script: ScriptName,
  { url, ref, credentialsSecret }: GitSource,
  options: CheckoutOptions,
  env: Record<string, string | undefined>,
): Checkout {
  const { workspace, folder, commitFile = terminationLog } = options
  return gitContainer(options, {
    script,
    args: [url, ref, `${workspace.mountPath}/${folder}`],
    env: { HOME: workspace.mountPath, ...env },
    commitFile,
    mounts: [workspace],
    credentialsSecret,
  })
}

/**
 * What the main container needs in order to run git 2.32 or later in the checkout, which another user owns.
 *
 * @example
 * const env = [...checkoutEnv(workspace), ...spec.env]
 */
export const checkoutEnv = ({ mountPath }: VolumeMount): EnvVar[] => [
  { name: 'GIT_CONFIG_SYSTEM', value: `${mountPath}/.gitconfig` },
]

/**
 * The commit that the init container of this name has checked out, once it has.
 *
 * @example
 * return { status: { commit: checkedOutCommit(pod, 'git-clone') } }
 */
export const checkedOutCommit = (pod: Pick<Pod, 'status'>, container: string): string | undefined =>
  reportedCommit(pod, container)
