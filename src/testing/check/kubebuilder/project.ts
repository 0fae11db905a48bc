// Reads a kubebuilder project as its `make deploy` would install it.
import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { messageOf, UsageError } from '../../../base/usage-error.js'
import { groupOf, type Kind } from '../../../kube/kind.js'
import * as kinds from '../../../kube/kinds.js'
import { manifestsIn, readManifests, type AnyManifest } from '../../manifests.js'
import { findPrograms } from '../../programs/find.js'
import { runProgram } from '../../programs/run.js'
import { managerIn, ofKind, type Manager } from './manager.js'

export interface Project {
  folder: string
  /** The Go package to build. It is absent if the user has given a command. */
  main: string | undefined
  crds: AnyManifest[]
  /** What the manager finds in the cluster: its namespace, its permissions and its configuration. */
  installed: AnyManifest[]
  /** Their configurations. */
  webhooks: AnyManifest[]
  /** None if the user has given objects to apply. */
  samples: AnyManifest[]
  manager: Manager
}

type Given = { exec?: unknown; apply?: unknown; onProgress?: (message: string) => void }

/** The command of a manager that the check has built. */
export const builtManager = 'evenkeel-manager'

const mainFiles = ['cmd/main.go', 'main.go', 'cmd/manager/main.go']
const installedKinds: Kind[] = [
  kinds.Namespace,
  kinds.ServiceAccount,
  kinds.Role,
  kinds.ClusterRole,
  kinds.RoleBinding,
  kinds.ClusterRoleBinding,
  kinds.ConfigMap,
  kinds.Secret,
  kinds.Service,
]

export async function readProject(
  folder: unknown,
  { exec, apply, onProgress = () => {} }: Given,
): Promise<Project> {
  if (typeof folder !== 'string') throw new UsageError("kubebuilder must be the path of a project's folder.")
  const root = join(folder, 'config', 'default')
  if (!hasKustomization(root))
    throw new UsageError(
      `${folder} is not a kubebuilder project, since it has no config/default/kustomization.yaml. Give the folder that holds config, or check the program with --exec and --apply.`,
    )
  const main = exec === undefined ? mainPackageOf(folder) : undefined
  const { kubectl } = await findPrograms(['kubectl'], { onProgress })
  const [objects, samples] = await Promise.all([
    kustomize(kubectl, root),
    apply === undefined ? samplesOf(kubectl, join(folder, 'config', 'samples')) : [],
  ])
  return {
    ...{ folder, main, samples },
    crds: ofKind(objects, kinds.CustomResourceDefinition),
    installed: installedKinds.flatMap((kind) => ofKind(objects, kind)),
    webhooks: [
      ...ofKind(objects, kinds.MutatingWebhookConfiguration),
      ...ofKind(objects, kinds.ValidatingWebhookConfiguration),
    ],
    manager: managerIn(objects, root),
  }
}

const hasKustomization = (folder: string): boolean =>
  ['kustomization.yaml', 'kustomization.yml', 'Kustomization'].some((name) => existsSync(join(folder, name)))

function mainPackageOf(folder: string): string {
  const file = mainFiles.find((each) => existsSync(join(folder, each)))
  if (file) return `./${dirname(file)}`
  throw new UsageError(
    `${folder} has none of ${mainFiles.join(', ')}. Build the manager, and give its command with --exec.`,
  )
}

async function kustomize(kubectl: string, folder: string): Promise<AnyManifest[]> {
  try {
    return manifestsIn(await runProgram(kubectl, ['kustomize', folder]))
  } catch (error) {
    const said = messageOf(error).replace(/^# Warning.*\n?/gm, '')
    throw new UsageError(
      `Cannot build ${folder}. If generated files are missing, run "make manifests". kustomize says:\n${said}`,
    )
  }
}

async function samplesOf(kubectl: string, folder: string): Promise<AnyManifest[]> {
  const all = hasKustomization(folder)
    ? await kustomize(kubectl, folder)
    : existsSync(folder)
      ? readManifests([folder])
      : []
  if (all.length === 0) throw new UsageError(`${folder} holds no sample. Give the objects with --apply.`)
  // The samples of a kind's versions have one name, and so are one object.
  const idOf = ({ apiVersion, kind, metadata }: AnyManifest): string =>
    [groupOf(apiVersion), kind, metadata.namespace, metadata.name ?? metadata.generateName].join('/')
  return all.filter((sample) => all.find((other) => idOf(other) === idOf(sample)) === sample)
}
