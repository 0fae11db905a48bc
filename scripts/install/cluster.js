// Installs the programs of the test cluster and its node into the kit's cache.
import { createJiti } from 'jiti'
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'

const load = (path) => createJiti(import.meta.url).import(`../../src/testing/${path}.ts`)
const { addToCache } = await load('programs/cache')
const { installed, findPrograms } = await load('programs/find')
const { runProgram } = await load('programs/run')
const { controlPlanePrograms } = await load('cluster/control-plane')
const { nodePrograms, whyNoNode } = await load('node/requirements')

// conda-forge's etcd cannot serve streaming lists, and it has no containerd. Debian 13's builds also
// run on Debian 12, so they are unpacked into the cache. Nothing on the machine is upgraded.
const debianPrograms = {
  etcd: ['etcd-server', 'usr/bin/etcd'],
  containerd: ['containerd', 'usr/bin/containerd'],
  'cni-bridge': ['containernetworking-plugins', 'usr/lib/cni/bridge'],
  busybox: ['busybox-static', 'usr/bin/busybox'],
}
const debianSources = '/etc/apt/sources.list.d/debian.sources'
const debianKeys = '/usr/share/keyrings/debian-archive-keyring.gpg'

/** @param {string[]} names @param {string} folder @returns {Promise<Record<string, string>>} */
async function unpackFromDebian(names, folder) {
  const apt = join(folder, 'apt')
  for (const part of ['lists', 'archives']) mkdirSync(join(apt, part, 'partial'), { recursive: true })
  const [, mirror] = /^URIs:\s*(\S+)/m.exec(readFileSync(debianSources, 'utf8'))
  writeFileSync(join(apt, 'sources.list'), `deb [signed-by=${debianKeys}] ${mirror} trixie main\n`)
  const options = Object.entries({
    'Dir::Etc::sourcelist': join(apt, 'sources.list'),
    'Dir::Etc::sourceparts': '-',
    'Dir::State::lists': join(apt, 'lists'),
    'Dir::Cache': apt,
    'Acquire::Languages': 'none',
  }).flatMap(([name, value]) => ['-o', `${name}=${value}`])
  const packages = new Set(names.map((name) => `${debianPrograms[name][0]}/trixie`))
  await runProgram('apt-get', ['-qq', ...options, 'update'])
  await runProgram('apt-get', ['-qq', ...options, 'download', ...packages], { cwd: apt })
  for (const file of readdirSync(apt).filter((name) => name.endsWith('.deb')))
    await runProgram('dpkg-deb', ['--extract', join(apt, file), folder])
  await rm(apt, { recursive: true })
  return Object.fromEntries(names.map((name) => [name, join(folder, debianPrograms[name][1])]))
}

const fromDebian = Object.keys(debianPrograms).filter((name) => !installed(name))
if (fromDebian.length > 0 && existsSync(debianSources)) {
  console.error(`Unpacking ${fromDebian.join(', ')} from Debian…`)
  await addToCache(process.env, (folder) => unpackFromDebian(fromDebian, folder)).catch((error) =>
    console.error(`Other sources will be tried, because ${error.message}`),
  )
}
await findPrograms([...controlPlanePrograms, ...(whyNoNode() ? [] : nodePrograms)], {
  onProgress: console.error,
})
