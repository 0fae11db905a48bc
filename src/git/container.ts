import type { Container, Pod, Volume, VolumeMount } from '../kube/kinds.js'
import { escapeForKubelet } from '../workloads/pods.js'
import { scriptText, type ScriptName } from './scripts.js'

/** How a container that runs git is started. */
export interface GitContainerOptions {
  /** The container's name. */
  name: string
  /** It needs git, ssh and sh. Default: a release of `docker.io/alpine/git`. */
  image?: string
  /** `auto` leaves the user to the cluster. Default: 65534, since ssh needs a user that the image knows. */
  runAsUser?: number | 'auto'
}

interface Invocation {
  script: ScriptName
  /** The folder of the credentials follows them, if there are any. */
  args: string[]
  env: Record<string, string | undefined>
  mounts: VolumeMount[]
  commitFile?: string
  credentialsSecret?: string
}

/** A container that meets the `restricted` Pod Security Standard, and the volume of its credentials. */
export function gitContainer(
  { name, image = 'docker.io/alpine/git:v2.49.1', runAsUser = 65_534 }: GitContainerOptions,
  { script, args, env, mounts, commitFile, credentialsSecret }: Invocation,
): { container: Container; volumes: Volume[] } {
  const mount = { name: `evenkeel-${name}`, mountPath: `/evenkeel-${name}`, readOnly: true }
  const credentials = credentialsSecret ? [mount] : []
  const container = {
    name,
    image,
    command: ['sh', '-c', escapeForKubelet(scriptText(script)), `${script}.sh`],
    args: [...args, ...credentials.map(({ mountPath }) => mountPath)].map(escapeForKubelet),
    env: [
      ...Object.entries(env).flatMap(([name, value]) =>
        value === undefined ? [] : { name, value: escapeForKubelet(value) },
      ),
      // Not escaped, since it may be a reference such as Tekton's to a result.
      ...(commitFile ? [{ name: 'COMMIT_FILE', value: commitFile }] : []),
    ],
    volumeMounts: [...mounts, ...credentials],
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
    volumes: credentials.map(({ name }) => ({ name, secret: { secretName: credentialsSecret } })),
  }
}

export const terminationLog = '/dev/termination-log'

/** The commit that a script has written to its container's termination message. */
export function reportedCommit({ status }: Pick<Pod, 'status'>, container: string): string | undefined {
  const { initContainerStatuses = [], containerStatuses = [] } = status ?? {}
  const { state } =
    [...initContainerStatuses, ...containerStatuses].find(({ name }) => name === container) ?? {}
  return /^[0-9a-f]{40,64}$/.exec(state?.terminated?.message ?? '')?.[0]
}
