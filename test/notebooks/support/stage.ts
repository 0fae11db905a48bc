// Where the end-to-end tests run: on the private node with a stand-in for Tekton, or on a cluster that has the real one.
import { createManager } from 'evenkeel'
import { createLogger } from 'evenkeel/observe'
import { startCluster, whyNoNode } from 'evenkeel/testing'
import { imageOf, loadImages } from './images.js'
import { rootNames, whyNoImages } from './packages.js'
import { startRegistry } from './registry.js'
import { whyNoTekton } from './tekton-install.js'
import { installTektonCrds, tektonDouble } from './tekton.js'

const { NOTEBOOK_TEST_KUBECONFIG: given, NOTEBOOK_TEST_HOST, NOTEBOOK_TEST_DOCKER_CONFIG } = process.env

export const isOwnNode = !given
export const whyNoStage = () => (isOwnNode ? (whyNoNode() ?? whyNoImages() ?? whyNoTekton()) : undefined)
export const registrySecret = 'registry'

export async function startStage() {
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
  const cluster = await startCluster({ node: true })
  const { kubeconfig, node } = cluster
  const [registry] = await Promise.all([
    startRegistry(cluster),
    loadImages(node, rootNames),
    installTektonCrds(kubeconfig),
  ])
  const controllers = [tektonDouble(node.busyboxImage)]
  const tekton = createManager({ kubeconfig, controllers, log: createLogger({ level: 'warn' }) })
  await tekton.start()
  return {
    kubeconfig,
    image: imageOf('python'),
    baseImage: await registry.push(imageOf('python'), 'python:1'),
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
    stop: () => tekton.abort().then(() => cluster.stop()),
  }
}
