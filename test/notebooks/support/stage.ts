// Where the end-to-end tests run: on the private node, with Tekton or else its stand-in, or on a cluster that is given.
import { createManager } from 'evenkeel'
import { createLogger } from 'evenkeel/observe'
import { startCluster, whyNoNode } from 'evenkeel/testing'
import { imageOf, loadImages } from './images.js'
import { rootNames, whyNoImages } from './packages.js'
import { apiServerFlags, installRealTekton, tektonManifests, whyNoTektonPrograms } from './real-tekton.js'
import { startRegistry } from './registry.js'
import { whyNoTekton } from './tekton-install.js'
import { installTektonCrds, tektonDouble } from './tekton.js'

const { NOTEBOOK_TEST_KUBECONFIG: given, NOTEBOOK_TEST_HOST, NOTEBOOK_TEST_DOCKER_CONFIG } = process.env

export const isOwnNode = !given
export const whyNoStage = () =>
  isOwnNode
    ? (whyNoNode() ?? whyNoImages() ?? (tektonManifests ? whyNoTektonPrograms() : whyNoTekton()))
    : undefined
export const registrySecret = 'registry'

/** Without `runsNotebooks`, the base image is busybox, which is much quicker to load and to build on. */
export async function startStage({ runsNotebooks = true } = {}) {
  if (given) {
    const image = 'quay.io/jupyter/minimal-notebook:latest'
    return {
      ...{ kubeconfig: given, image, baseImage: image, host: NOTEBOOK_TEST_HOST! },
      options: { registrySecret },
      dockerConfig: NOTEBOOK_TEST_DOCKER_CONFIG ?? '{"auths":{}}',
      expose: async (port: number) => `${NOTEBOOK_TEST_HOST}:${port}`,
      stop: async () => {},
    }
  }
  const cluster = await startCluster({ node: true, apiServerFlags })
  const { kubeconfig, node } = cluster
  const [registry, tekton] = await Promise.all([
    startRegistry(cluster),
    tektonManifests ? installRealTekton(cluster) : startDouble(cluster),
    loadImages(node, runsNotebooks ? rootNames : ['git', 'buildah']),
  ])
  // Its garbage collector and its quotas would otherwise take half a minute to learn of Tekton's kinds.
  await cluster.restartControllerManager()
  return {
    kubeconfig,
    kubectl: cluster.programs.kubectl,
    image: imageOf('python'),
    baseImage: await registry.push(runsNotebooks ? imageOf('python') : node.busyboxImage, 'base:1'),
    host: registry.host.split(':')[0],
    options: {
      env: {},
      gitImage: imageOf('git'),
      buildImage: imageOf('buildah'),
      registry: `${registry.host}/built`,
      registryInsecure: true,
      registrySecret,
    },
    dockerConfig: registry.dockerConfig,
    expose: (port: number) => node.expose(port),
    async stop() {
      await tekton?.abort()
      await cluster.stop()
    },
  }
}

async function startDouble({ kubeconfig, node }) {
  await installTektonCrds(kubeconfig)
  const controllers = [tektonDouble(node.busyboxImage)]
  const manager = createManager({ kubeconfig, controllers, log: createLogger({ level: 'warn' }) })
  await manager.start()
  return manager
}
