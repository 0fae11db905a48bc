// One installation of operator.js, in namespaces of its own, and ways to look at what it stores.
import { copyFile, mkdir, mkdtemp, symlink } from 'node:fs/promises'
import { join } from 'node:path'
import { createClient, standingOf, type Kind } from 'evenkeel'
import * as kinds from 'evenkeel/kinds'
import { startScriptedPods, type Cluster } from 'evenkeel/testing'
import { expect } from 'vitest'
import { untilInForce } from '../../../src/testing/least-privilege.js'
import type { Release } from '../releases.js'
import { applyOutput, eventually, startManager, type Manager } from './deployment.js'
import { App } from './operator.js'

const { ConfigMap, Deployment, Job, Namespace, PersistentVolumeClaim, Pod, Secret, Service } = kinds
const { ServiceAccount, StatefulSet } = kinds
export const childKinds = [ConfigMap, Secret, Deployment, StatefulSet, Job, ServiceAccount]
const allKinds = [App, Service, ...childKinds, Pod, PersistentVolumeClaim]

/** A project that has the operator, and a build as its `evenkeel`. Returns the operator's path. */
async function projectWith(build: string, { directory }: Cluster) {
  const project = await mkdtemp(join(directory, 'project-'))
  await mkdir(join(project, 'node_modules'))
  await symlink(build, join(project, 'node_modules/evenkeel'))
  await symlink(join(build, 'node_modules/zod'), join(project, 'node_modules/zod'))
  await copyFile(new URL('operator.js', import.meta.url), join(project, 'operator.mjs'))
  return join(project, 'operator.mjs')
}

export async function startSite(cluster: Cluster, { version }: Release, prefix: string) {
  const { kubeconfig } = cluster
  const namespace = `${prefix}-${version.replaceAll('.', '-')}`
  const namespaces = [namespace, `${namespace}-far`]
  const client = createClient({ kubeconfig, namespace, fieldManager: 'test' })
  for (const name of namespaces) await client.create(Namespace, { metadata: { name } })
  await eventually(async () => expect(await client.get(ServiceAccount, 'default')).toBeDefined())
  const pods = await startScriptedPods({
    kubeconfig,
    namespace,
    script: ({ metadata }) => (metadata.name.startsWith('running-') ? { ends: 'never' } : undefined),
  })
  const env = { WRITTEN_FOR: version }
  const watch = `--watch-namespace=${namespaces.join()}`
  const managers: Manager[] = []
  const installed = new Map<string, { module: string; kubeconfig: string }>()

  /** Applies a build's CRDs, and the roles that it generates, for a service account of its own. */
  async function install(build: string) {
    const known = installed.get(build)
    if (known) return void (await applyOutput(build, cluster, ['crds', known.module], env))
    const module = await projectWith(build, cluster)
    const serviceAccount = `operator${installed.size}`
    const [, roles] = await Promise.all([
      applyOutput(build, cluster, ['crds', module], env),
      applyOutput(build, cluster, ['rbac', module, `--name=${serviceAccount}`, '-n', namespace, watch], env),
    ])
    const user = `system:serviceaccount:${namespace}:${serviceAccount}`
    for (const { object } of roles)
      if (object.rules?.[0]) await untilInForce(kubeconfig, user, object.rules[0], object.metadata.namespace)
    installed.set(build, { module, kubeconfig: await cluster.kubeconfigFor({ serviceAccount, namespace }) })
  }

  async function start(build: string, flags: string[] = [], moreEnv = {}) {
    if (!installed.has(build)) await install(build)
    const { module, kubeconfig } = installed.get(build)
    const args = [module, watch, `--leader-election-namespace=${namespace}`, ...flags]
    const manager = await startManager(build, kubeconfig, args, { ...env, ...moreEnv })
    managers.push(manager)
    return manager
  }

  /** Objects under ids such as `jobs/a-namespace/a-job`. */
  async function survey(wanted: Kind[] = allKinds) {
    const lists = wanted.flatMap((kind) =>
      namespaces.map(async (namespace) =>
        (await client.list(kind, { namespace })).map((object) => [
          `${kind.plural}/${namespace}/${object.metadata.name}`,
          object,
        ]),
      ),
    )
    return Object.fromEntries((await Promise.all(lists)).flat())
  }

  const stateOf = async (name: string) => {
    const app = await client.get(App, name)
    return app ? standingOf(app)?.state : 'Gone'
  }

  return {
    ...{ namespace, client, pods, managers, install, start, survey },
    reaches: (name: string, state: string) =>
      eventually(async () => expect(await stateOf(name), name).toBe(state)),
    /** Waits until an owner's children are these. Their names are given without the owner's. */
    hasChildren: (owner: string, names: string[]) =>
      eventually(async () => {
        const found = Object.values(await survey(childKinds))
          .map(({ metadata }) => metadata.name)
          .filter((name) => name.startsWith(`${owner}-`))
          .map((name) => name.slice(owner.length + 1).replace(/(?<=^migration-\d+)-.*/, ''))
        expect(found.sort(), owner).toEqual(names.toSorted())
      }),
    /** What each of an owner's pods so far was started for. */
    podsOf: (owner: string) =>
      pods.started
        .flatMap(({ metadata }) => new RegExp(`^${owner}-([a-z]+)`).exec(metadata.name)?.[1] ?? [])
        .sort(),
    async stop() {
      for (const manager of managers) await manager.kill()
      await pods.stop()
      await client.close()
    },
  }
}
export type Site = Awaited<ReturnType<typeof startSite>>
