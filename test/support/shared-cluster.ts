import type { TestProject } from 'vitest/node'
import { installCrds, startCluster } from '../../src/testing/index.js'
import { Widget } from './widget.js'

declare module 'vitest' {
  interface ProvidedContext {
    kubeconfig: string
    kubectl: string
  }
}

/** One cluster for all `*.cluster.test.ts` files. A test that stops the API server starts its own. */
export default async function setup(project: TestProject) {
  const cluster = await startCluster()
  await installCrds(cluster, [Widget])
  await cluster.restartControllerManager()
  project.provide('kubeconfig', cluster.kubeconfig)
  project.provide('kubectl', cluster.programs.kubectl)
  return () => cluster.stop()
}
