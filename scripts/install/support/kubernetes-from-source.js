import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { load } from '../../load.js'

/** @type {typeof import('../../../src/testing/programs/run.js')} */
const { runProgram } = await load('src/testing/programs/run.ts')

/**
 * Builds one of Kubernetes' programs from the Go module into `folder`, and returns its path.
 *
 * @param {string} program such as "kube-apiserver" @param {string} version such as "1.37.3" @param {string} folder
 */
export async function buildKubernetes(program, version, folder) {
  /** @param {string[]} args */
  const go = (...args) => runProgram('go', args, { cwd: folder, env: { ...process.env, CGO_ENABLED: '0' } })
  const [major, minor, patch] = version.split('.')
  const module = `k8s.io/kubernetes@v${version}`

  // Its go.mod takes its libraries from folders that the module leaves out. Each is published by itself as v0.
  const original = await readFile((await go('list', '-m', '-f={{.GoMod}}', module)).trim(), 'utf8')
  const published = original
    .replace(/^module .*/m, `module build\n\nrequire k8s.io/kubernetes v${version}`)
    .replaceAll(/=> \.\/staging\/src\/(\S+)/g, `=> $1 v0.${minor}.${patch}`)
  await writeFile(join(folder, 'go.mod'), published)

  // The API server takes its features from the version that is stamped into it.
  const stamps = Object.entries({ gitVersion: `v${version}`, gitMajor: major, gitMinor: minor }).flatMap(
    ([name, value]) =>
      ['component-base', 'client-go/pkg'].map((at) => `-X k8s.io/${at}/version.${name}=${value}`),
  )
  const flags = ['-mod=mod', '-gcflags=all=-dwarf=false', `-ldflags=-s -w ${stamps.join(' ')}`]
  await go('build', ...flags, `-o=${program}`, `k8s.io/kubernetes/cmd/${program}`)
  return join(folder, program)
}
