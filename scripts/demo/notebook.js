// Sets a node up so that the example notebook job succeeds on it, with no network.
import { createJiti } from 'jiti'
import { readdirSync, readFileSync } from 'node:fs'
import { parse } from 'yaml'

const examples = new URL('../../examples/notebooks/', import.meta.url)
const load = (name) => createJiti(import.meta.url).import(`../../test/notebooks/support/${name}.ts`)

/**
 * Loads the images and serves the example notebooks from git. It throws where there is no apt-get or no git.
 *
 * @param {import('evenkeel/testing').Cluster} cluster one with a node
 * @param {(line: string) => void} [onProgress]
 * @returns {Promise<{ manifests: object[], env: Record<string, string>, stop(): Promise<void> }>}
 *   the objects to apply, and the settings for the controller
 */
export async function prepareNotebookDemo({ node }, onProgress) {
  const { whyNoImages } = await load('packages')
  const { imageOf, loadImages } = await load('images')
  const { startGitServer } = await load('git-server')
  if (whyNoImages()) throw new Error(whyNoImages())
  await loadImages(node, ['python', 'git'], onProgress)

  const server = await startGitServer()
  const notebooks = readdirSync(examples).filter((name) => name.endsWith('.ipynb'))
  await server.commit('notebooks', Object.fromEntries(notebooks.map((name) => [name, read(name)])))

  const job = parse(read('tides.yaml'))
  const url = `http://${await node.expose(server.port)}/notebooks`
  job.spec.notebook.git.url = job.spec.goldenNotebook.git.url = url
  job.spec.podConfig.containerImage = imageOf('python')
  return { manifests: [job], env: { GIT_INIT_IMAGE: imageOf('git') }, stop: server.stop }
}

const read = (name) => readFileSync(new URL(name, examples), 'utf8')
