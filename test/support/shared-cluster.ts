import type { TestProject } from 'vitest/node'
import { installCrds, startCluster } from '../../src/testing/index.js'
import { findPrograms } from '../../src/testing/programs/find.js'
import { Widget } from './widget.js'

declare module 'vitest' {
  interface ProvidedContext {
    kubeconfig: string
    kubectl: string
    /** Whether the shared cluster is the model. */
    inMemory?: boolean
  }
}

/** One cluster for all `*.cluster.test.ts` files. A test that stops the API server starts its own. */
export default async function setup(project: TestProject) {
  const cluster = await startCluster({ inMemory: project.getProvidedContext().inMemory })
  await installCrds(cluster, [Widget])
  await cluster.restartControllerManager()
  project.provide('kubeconfig', cluster.kubeconfig)
  project.provide('kubectl', (await findPrograms(['kubectl'], { onProgress: console.error })).kubectl)
  return () => cluster.stop()
}
