// Writes the model's catalogue of built-in kinds from a private cluster. Run it after a change of Kubernetes' version.
import { writeFileSync } from 'node:fs'
import { catalogueOf, sourceOf } from './built-in/catalogue.js'
import { load } from './load.js'

/** @type {typeof import('../src/testing/cluster.js')} */
const { startCluster } = await load('src/testing/cluster.ts')

const cluster = await startCluster()
try {
  const target = new URL('../src/testing/model/objects/catalogue.ts', import.meta.url)
  writeFileSync(target, sourceOf(await catalogueOf(cluster.kubeconfig)))
} finally {
  await cluster.stop()
}
