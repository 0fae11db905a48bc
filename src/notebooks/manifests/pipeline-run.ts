import { posix } from 'node:path'
import type { ManifestOf } from '../../index.js'
import type { Container, ResourceRequirements, VolumeMount } from '../../kube/kinds.js'
import { escapeForKubelet, parseQuantity } from '../../workloads/index.js'
import {
  checkoutFor,
  codeFolder,
  hostOf,
  metadataFor,
  ownMounts,
  ownVolumePrefix,
  ownVolumes,
  registryOf,
  resourcesOf,
  secretMount,
  variables,
  workFolder,
} from './children.js'
import type { Job } from '../resources/resource.js'
import type { Settings } from '../settings.js'
import type { BuildConfig } from '../resources/spec.js'
import type { PipelineRun } from '../resources/tekton.js'

type Amounts = Record<string, string>
type Step = Container & { computeResources: ResourceRequirements }

export const fetchStep = 'fetch'

const task = 'build'
const sourceFolder = `${workFolder}/source`
const planFolder = `${workFolder}/plan`
const storageFolder = '/var/lib/containers'
const pulledFolder = `${codeFolder}-pulled`
const trustedStorage = `${ownVolumePrefix}images`
const buildStorage = `${ownVolumePrefix}storage`

/** The repository that a job's image is pushed to. It has one level, as some registries demand. */
export function repositoryOf(job: Job, build: BuildConfig, settings: Settings): string {
  const { namespace, name } = job.metadata
  const path = `${namespace}-${name}`.slice(0, 128).replace(/[.-]+$/, '')
  return `${registryOf(build, settings).registry}/${path}`
}

/** The build of the job's current attempt: one inline task, so it needs no catalog and no persistent volume. */
export function pipelineRun(
  job: Job,
  build: BuildConfig,
  settings: Settings,
): ManifestOf<typeof PipelineRun> {
  const { notebook, podConfig } = job.spec
  const { secret } = registryOf(build, settings)
  const [authVolume, authMount] = secret ? secretMount('registry', secret) : []
  const fetch = checkoutFor(notebook.git, settings, {
    name: fetchStep,
    folder: 'source',
    commitFile: '$(results.COMMIT.path)',
  })
  const image = `${repositoryOf(job, build, settings)}:${job.metadata.uid}-${job.status?.attempt?.number}`

  const resources = buildResources(job, build)
  const computeResources = smallShareOf(resources)

  const trustedMounts = [
    ...ownMounts.map((mount) => ({ ...mount, readOnly: true })),
    { name: trustedStorage, mountPath: storageFolder },
    ...(authMount ? [authMount] : []),
  ]
  const buildMounts = [
    ...ownMounts,
    { name: buildStorage, mountPath: storageFolder },
    { name: trustedStorage, mountPath: pulledFolder, readOnly: true },
  ]
  const buildah = (
    name: string,
    args: string[],
    mounts: VolumeMount[],
    amounts: ResourceRequirements,
  ): Step => ({
    name,
    image: settings.buildImage,
    command: ['sh', `${codeFolder}/build.sh`],
    args: [name, ...args],
    env: variables({
      STORAGE: storageFolder,
      ARCHIVE: `${workFolder}/image.tar`,
      DIGEST_FILE: '$(results.IMAGE_DIGEST.path)',
      REGISTRY_AUTH_FILE:
        authMount && mounts.includes(authMount) ? `${authMount.mountPath}/.dockerconfigjson` : undefined,
      INSECURE_REGISTRY: settings.registryInsecure ? hostOf(settings.registry) : undefined,
    }),
    volumeMounts: mounts,
    securityContext: { runAsUser: 0, privileged: settings.buildPrivileged },
    computeResources: amounts,
  })

  const steps: Step[] = [
    { ...fetch.container, terminationMessagePolicy: undefined, computeResources },
    {
      name: 'prepare',
      image: fetch.container.image,
      command: ['sh', `${codeFolder}/prepare.sh`],
      args: [sourceFolder, planFolder, ...requirementsCandidates(build, notebook.path).map(escapeForKubelet)],
      env: variables({
        DOCKERFILE: build.dockerfile ?? '',
        REQUIREMENTS: escapeForKubelet(build.requirementsFile ?? ''),
        PREFER_DOCKERFILE: String(build.preferDockerfile),
        NEED_REQUIREMENTS: String(build.fallbackStrategy === 'fail'),
      }),
      volumeMounts: ownMounts,
      securityContext: fetch.container.securityContext,
      computeResources,
    },
    buildah('pull', [planFolder, build.baseImage], trustedMounts, computeResources),
    // The repository's RUN lines can do all that this step can.
    buildah('build', [planFolder, build.baseImage, sourceFolder, pulledFolder], buildMounts, resources),
    buildah('push', [image], trustedMounts, computeResources),
  ]
  const volumes = [
    ...ownVolumes(job),
    ...fetch.volumes,
    ...[trustedStorage, buildStorage].map((name) => ({ name, emptyDir: {} })),
    ...(authVolume ? [authVolume] : []),
  ]
  const results = ['COMMIT', 'IMAGE_DIGEST']
  const { serviceAccountName, nodeSelector, tolerations, affinity } = podConfig

  return {
    metadata: metadataFor('build', job),
    spec: {
      // A pipeline's timeout would run while the build waits for quota. A task's does not.
      timeouts: { pipeline: '0s' },
      taskRunTemplate: {
        serviceAccountName,
        // Build on the kind of node that will run the notebook, so that the CPU architecture matches.
        podTemplate: { nodeSelector, tolerations, affinity, automountServiceAccountToken: false },
      },
      pipelineSpec: {
        tasks: [
          {
            name: task,
            timeout: build.timeout,
            taskSpec: { results: results.map((name) => ({ name })), steps, volumes },
          },
        ],
        results: results.map((name) => ({ name, value: `$(tasks.${task}.results.${name})` })),
      },
    },
  }
}

/** By default the notebook's CPU and memory, which the namespace is known to admit, but not its GPUs. */
function buildResources({ spec }: Job, build: BuildConfig): ResourceRequirements {
  if (build.resources) return resourcesOf(build.resources)
  const { requests, limits } = resourcesOf(spec.podConfig.resources)
  const cpuAndMemory = (amounts: Amounts = {}): Amounts =>
    Object.fromEntries(Object.entries(amounts).filter(([name]) => name === 'cpu' || name === 'memory'))
  return { requests: cpuAndMemory(requests), limits: cpuAndMemory(limits) }
}

/** For the steps around the build. A quota demands an amount of each step, and adds them up as if all ran at once. */
function smallShareOf({ requests, limits }: ResourceRequirements): ResourceRequirements {
  const capped = (amounts: Amounts | undefined, caps: Amounts): Amounts =>
    Object.fromEntries(
      Object.entries(caps).flatMap(([name, cap]) => {
        const amount = amounts?.[name]
        if (amount === undefined) return []
        return [[name, parseQuantity(amount) < parseQuantity(cap) ? amount : cap]]
      }),
    )
  return {
    requests: capped(requests, { cpu: '100m', memory: '128Mi' }),
    limits: capped(limits, { cpu: '500m', memory: '512Mi' }),
  }
}

function requirementsCandidates(build: BuildConfig, notebookPath: string): string[] {
  const folders = build.autoGenerateRequirements ? [posix.dirname(notebookPath), 'notebooks', '.'] : []
  const usual = folders.map((folder) => posix.join(folder, 'requirements.txt'))
  return [...new Set([...(build.requirementsSources ?? []), ...usual])]
}
