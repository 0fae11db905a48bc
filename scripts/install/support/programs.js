import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { load } from '../../load.js'
import { buildKubernetes } from './kubernetes-from-source.js'

/** @import { ProgramName } from '../../../src/testing/programs/catalogue.js' */

/** @type {typeof import('../../../src/testing/programs/cache.js')} */
const { addToCache } = await load('src/testing/programs/cache.ts')
/** @type {typeof import('../../../src/testing/programs/catalogue.js')} */
const { kubernetesVersion, testedVersions } = await load('src/testing/programs/catalogue.ts')
/** @type {typeof import('../../../src/testing/programs/find.js')} */
const { installed, findPrograms, onPath } = await load('src/testing/programs/find.ts')
/** @type {typeof import('../../../src/testing/programs/run.js')} */
const { runProgram } = await load('src/testing/programs/run.ts')

// conda-forge's etcd cannot serve streaming lists, and it has no containerd. Debian 13's builds also
// run on Debian 12, so they are unpacked into the cache. Nothing on the machine is upgraded.
/** @type {Partial<Record<ProgramName, [debianPackage: string, path: string]>>} */
const debianPrograms = {
  etcd: ['etcd-server', 'usr/bin/etcd'],
  containerd: ['containerd', 'usr/bin/containerd'],
  'cni-bridge': ['containernetworking-plugins', 'usr/lib/cni/bridge'],
  busybox: ['busybox-static', 'usr/bin/busybox'],
}
const debianSources = '/etc/apt/sources.list.d/debian.sources'
const debianKeys = '/usr/share/keyrings/debian-archive-keyring.gpg'

/** @param {{ name: string, debianPackage: string, path: string }[]} programs @param {string} folder */
async function unpackFromDebian(programs, folder) {
  const apt = join(folder, 'apt')
  for (const part of ['lists', 'archives']) mkdirSync(join(apt, part, 'partial'), { recursive: true })
  const [, mirror] = /^URIs:\s*(\S+)/m.exec(readFileSync(debianSources, 'utf8')) ?? []
  writeFileSync(join(apt, 'sources.list'), `deb [signed-by=${debianKeys}] ${mirror} trixie main\n`)
  const options = Object.entries({
    'Dir::Etc::sourcelist': join(apt, 'sources.list'),
    'Dir::Etc::sourceparts': '-',
    'Dir::State::lists': join(apt, 'lists'),
    'Dir::Cache': apt,
    'Acquire::Languages': 'none',
  }).flatMap(([name, value]) => ['-o', `${name}=${value}`])
  const packages = new Set(programs.map(({ debianPackage }) => `${debianPackage}/trixie`))
  await runProgram('apt-get', ['-qq', ...options, 'update'])
  await runProgram('apt-get', ['-qq', ...options, 'download', ...packages], { cwd: apt })
  for (const file of readdirSync(apt).filter((name) => name.endsWith('.deb')))
    await runProgram('dpkg-deb', ['--extract', join(apt, file), folder])
  await rm(apt, { recursive: true })
  return Object.fromEntries(programs.map(({ name, path }) => [name, join(folder, path)]))
}

/** Of those that are missing, unpacks what Debian has. @param {readonly ProgramName[]} names */
export async function installFromDebian(names) {
  const fromDebian = names.flatMap((name) => {
    const source = debianPrograms[name]
    return source && !installed(name) ? [{ name, debianPackage: source[0], path: source[1] }] : []
  })
  if (fromDebian.length > 0 && existsSync(debianSources)) {
    console.error(`Unpacking ${fromDebian.map(({ name }) => name).join(', ')} from Debian…`)
    await addToCache(process.env, (folder) => unpackFromDebian(fromDebian, folder)).catch(
      (/** @type {Error} */ error) => console.error(`Other sources will be tried, because ${error.message}`),
    )
  }
}

/** conda-forge does not have the newest version that is tested. @param {readonly ProgramName[]} names */
async function installFromSource(names) {
  const version = kubernetesVersion(process.env)
  if (version !== testedVersions.newest || !onPath('go')) return
  for (const name of names.filter((name) => name.startsWith('kube') && !installed(name))) {
    console.error(
      `Building ${name} ${version} from its Go module. This takes minutes, and is needed only once…`,
    )
    await addToCache(process.env, async (folder) => ({
      [name]: await buildKubernetes(name, version, folder),
    }))
  }
}

/** Installs those that are missing into the test cluster's cache. @param {readonly ProgramName[]} names */
export async function installPrograms(names) {
  await installFromDebian(names)
  await installFromSource(names)
  await findPrograms(names, { onProgress: console.error })
}
