import type { Container, EnvVar, Pod, Volume, VolumeMount } from '../kube/kinds.js'
import { escapeForKubelet } from '../workloads/pods.js'
import { fetchScript } from './fetch-script.js'
import type { GitSource } from './source.js'

/** Options of {@link checkout}. */
export interface CheckoutOptions {
  /** The container's name. */
  name: string
  /** The volume to check out into, as the main container mounts it too. */
  workspace: VolumeMount
  /** The checkout's folder within the workspace. */
  folder: string
  /** It needs git, ssh and sh. Default: a release of `docker.io/alpine/git`. */
  image?: string
  /** `auto` leaves the user to the cluster. Default: 65534, since ssh needs a user that the image knows. */
  runAsUser?: number | 'auto'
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
export function checkout({ url, ref, credentialsSecret }: GitSource, options: CheckoutOptions): Checkout {
  const { name, workspace, folder, runAsUser = 65_534, commitFile = '/dev/termination-log' } = options
  const mount = { name: `evenkeel-${name}`, mountPath: `/evenkeel-${name}`, readOnly: true }
  const mounts = credentialsSecret ? [mount] : []
  const args = [url, ref, `${workspace.mountPath}/${folder}`, ...mounts.map(({ mountPath }) => mountPath)]
  const container = {
    name,
    image: options.image ?? 'docker.io/alpine/git:v2.49.1',
    command: ['sh', '-c', escapeForKubelet(fetchScript()), 'fetch.sh'],
    args: args.map(escapeForKubelet),
    env: [
      { name: 'HOME', value: workspace.mountPath },
      { name: 'COMMIT_FILE', value: commitFile },
    ],
    volumeMounts: [workspace, ...mounts],
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: {
      runAsUser: runAsUser === 'auto' ? undefined : runAsUser,
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    },
  }
  return {
    container,
    volumes: mounts.map(({ name }) => ({ name, secret: { secretName: credentialsSecret } })),
  }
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
export function checkedOutCommit({ status }: Pick<Pod, 'status'>, container: string): string | undefined {
  const { state } = status?.initContainerStatuses?.find(({ name }) => name === container) ?? {}
  return /^[0-9a-f]{40,64}$/.exec(state?.terminated?.message ?? '')?.[0]
}
