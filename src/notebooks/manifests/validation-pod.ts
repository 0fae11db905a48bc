import { checkoutEnv } from '../../git/index.js'
import { stringifyJson, type ManifestOf } from '../../index.js'
import type { Container, EnvFromSource, Pod, Volume, VolumeMount } from '../../kube/kinds.js'
import { toMs } from '../../observe/index.js'
import { escapeForKubelet } from '../../workloads/index.js'
import {
  checkoutFor,
  codeFolder,
  metadataFor,
  ownMounts,
  ownVolumePrefix,
  ownVolumes,
  registryOf,
  resourcesOf,
  restricted,
  secretMount,
  workFolder,
  workMount,
} from './children.js'
import { runnerContainer } from '../runner/report.js'
import { checksOf, type RunnerRequest } from '../runner/request.js'
import type { Job } from '../resources/resource.js'
import type { Settings } from '../settings.js'
import { comparisonConfig } from '../resources/spec.js'

export const cloneContainers = { notebook: 'git-clone', golden: 'golden-git-clone' }

const notebookFolder = `${workFolder}/repo`
const goldenFolder = `${workFolder}/golden`
const outputFolder = `${codeFolder}-output`

/** The pod of the job's current attempt. Git's credentials are mounted in its init containers alone. */
export function validationPod(job: Job, settings: Settings): ManifestOf<typeof Pod> {
  const { notebook, goldenNotebook, podConfig, timeout } = job.spec
  const built = job.status?.buildStatus
  const pullSecret = built && podConfig.buildConfig && registryOf(podConfig.buildConfig, settings).secret
  const resources = resourcesOf(podConfig.resources)

  const checkouts = [
    // The branch may have moved since the image was built.
    checkoutFor({ ...notebook.git, ref: built?.commit ?? notebook.git.ref }, settings, {
      name: cloneContainers.notebook,
      folder: 'repo',
    }),
    ...(goldenNotebook
      ? [checkoutFor(goldenNotebook.git, settings, { name: cloneContainers.golden, folder: 'golden' })]
      : []),
  ]
  const envFrom: EnvFromSource[] = [
    ...(podConfig.envFrom ?? []),
    ...(podConfig.credentials ?? []).map((name) => ({ secretRef: { name } })),
  ]
  // The runner cannot tell which variables came from these Secrets, so it reads the values to mask from
  // mounts.
  const injected = envFrom.flatMap(({ secretRef }, index) =>
    secretRef?.name ? [secretMount(`masked-${index}`, secretRef.name, true)] : [],
  )
  const request = requestFor(
    job,
    injected.map(([, mount]) => mount.mountPath),
  )
  const output = outputMount(job)
  const runner: Container = {
    name: runnerContainer,
    image: built?.imageReference ?? podConfig.containerImage,
    command: ['python3', '-B', codeFolder],
    args: [escapeForKubelet(JSON.stringify(request))],
    env: [
      ...checkoutEnv(workMount),
      ...(podConfig.env ?? []).map(({ value, ...rest }) => ({ ...rest, value: textOf(value ?? undefined) })),
    ],
    envFrom,
    volumeMounts: [
      ...ownMounts,
      ...injected.map(([, mount]) => mount),
      ...output.mounts,
      ...(podConfig.volumeMounts ?? []),
    ],
    securityContext: restricted,
  }
  const completed = (container: Container): Container => ({
    ...container,
    resources,
    terminationMessagePolicy: 'FallbackToLogsOnError',
  })

  return {
    metadata: metadataFor('validation', job),
    spec: {
      restartPolicy: 'Never',
      // The kubelet ends a hung run even while the controller is down.
      activeDeadlineSeconds: Math.ceil(toMs(timeout) / 1000),
      serviceAccountName: podConfig.serviceAccountName,
      imagePullSecrets: pullSecret ? [{ name: pullSecret }] : undefined,
      securityContext: {
        runAsUser: settings.runAsUser === 'auto' ? undefined : settings.runAsUser,
        ...podConfig.securityContext,
      },
      nodeSelector: podConfig.nodeSelector,
      tolerations: podConfig.tolerations,
      affinity: podConfig.affinity,
      initContainers: checkouts.map(({ container }) => completed(container)),
      containers: [completed(runner)],
      volumes: [
        ...ownVolumes(job),
        ...checkouts.flatMap(({ volumes }) => volumes),
        ...injected.map(([volume]) => volume),
        ...output.volumes,
        ...(podConfig.volumes ?? []).map(({ emptyDir, ...volume }) => ({
          ...volume,
          emptyDir: emptyDir && { ...emptyDir, sizeLimit: textOf(emptyDir.sizeLimit) },
        })),
      ],
    },
  }
}

/** Where on its claim a job writes the executed notebook. A file's name can have 255 bytes. */
export const outputPathOf = ({ spec, metadata }: Job): string =>
  spec.output?.path ?? `${metadata.name.slice(0, 249)}.ipynb`

function outputMount({ spec: { output, podConfig } }: Job): { volumes: Volume[]; mounts: VolumeMount[] } {
  if (!output) return { volumes: [], mounts: [] }
  const { claimName } = output
  // A pod that has two volumes for one claim may never start.
  const given = podConfig.volumes?.find((volume) => volume.persistentVolumeClaim?.claimName === claimName)
  const name = given?.name ?? `${ownVolumePrefix}output`
  return {
    volumes: given ? [] : [{ name, persistentVolumeClaim: { claimName } }],
    mounts: [{ name, mountPath: outputFolder }],
  }
}

function requestFor(job: Job, injectedFolders: string[]): RunnerRequest {
  const { spec } = job
  const { env = [], volumes = [], volumeMounts = [] } = spec.podConfig
  const isSecret = (name: string): boolean => volumes.some((volume) => volume.name === name && volume.secret)
  return {
    notebook: `${notebookFolder}/${spec.notebook.path}`,
    golden: spec.goldenNotebook && `${goldenFolder}/${spec.goldenNotebook.path}`,
    rules: spec.comparisonConfig ?? comparisonConfig.parse({}),
    kernel: spec.validationConfig?.kernel,
    checks: checksOf(spec.validationConfig),
    parameters: spec.parameters && stringifyJson(spec.parameters),
    output: spec.output && `${outputFolder}/${outputPathOf(job)}`,
    install: true,
    logCells: true,
    logNotebook: !spec.output,
    secretVariables: env.filter(({ valueFrom }) => valueFrom?.secretKeyRef).map(({ name }) => name),
    secretFolders: [
      ...injectedFolders,
      ...volumeMounts.filter(({ name }) => isSecret(name)).map(({ mountPath }) => mountPath),
    ],
    receipt: '/dev/termination-log',
  }
}

const textOf = (value: unknown): string | undefined =>
  typeof value === 'string' ? value : stringifyJson(value)
