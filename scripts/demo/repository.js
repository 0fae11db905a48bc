// Serves the example project from git, so that the example workflow can clone it and push to it with no network.
import { readdirSync, readFileSync } from 'node:fs'
import { parseAllDocuments } from 'yaml'
import { load } from '../load.js'

const example = new URL('../../examples/agents/repository/', import.meta.url)

/**
 * The node must have the git image already.
 *
 * @param {{ node: import('evenkeel/testing').ClusterNode }} cluster
 * @returns {Promise<{ manifests: import('evenkeel/testing').AnyManifest[], server: import('../../test/notebooks/support/git-server.js').GitServer, stop(): Promise<void> }>}
 */
export async function prepareRepositoryDemo({ node }) {
  /** @type {typeof import('../../test/notebooks/support/git-server.js')} */
  const { startGitServer } = await load('test/notebooks/support/git-server.ts')
  const server = await startGitServer()
  const files = readdirSync(new URL('project', example))
  await server.commit('project', Object.fromEntries(files.map((name) => [name, read(`project/${name}`)])))
  await server.git('project', 'config', 'http.receivepack', 'true')

  const manifests = parseAllDocuments(read('workflow.yaml')).map((document) => document.toJS())
  manifests.at(-1).spec.workspace.git.url = `http://${await node.expose(server.port)}/project`
  return { manifests, server, stop: server.stop }
}

/** @param {string} name */
const read = (name) => readFileSync(new URL(name, example), 'utf8')
