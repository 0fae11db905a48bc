// Root file systems for test images, unpacked from Debian's packages into the user's cache.
import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { chmod, mkdir, mkdtemp, readdir, rename, rm, symlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { onPath } from '../../../src/testing/programs/find.js'
import { runProgram } from '../../../src/testing/programs/run.js'
import { inCache } from '../../support/cache.js'

const cache = inCache('notebooks')

const recipes = {
  python: {
    packages: ['python3-ipykernel', 'python3-nbclient', 'python3-pil', 'python3-pip', 'git'],
    // Packages come without bytecode, and a pod would compile it anew at each start.
    prepare: 'python3 -c "import nbclient, ipykernel.kernelapp, jedi, pip._internal.commands.install"',
  },
  git: { packages: ['git', 'openssh-client'], prepare: 'test -x /usr/bin/git' },
  buildah: { packages: ['buildah'], prepare: 'test -x /usr/bin/buildah' },
  servers: { packages: ['docker-registry', 'openssh-server', 'git'], prepare: 'docker-registry --version' },
}
export type Root = keyof typeof recipes
export const rootNames = Object.keys(recipes) as Root[]

const accounts = {
  passwd:
    'root:x:0:0::/root:/bin/sh\nsshd:x:100:65534::/run/sshd:/bin/false\nnobody:x:65534:65534::/:/bin/false\n',
  group: 'root:x:0:\nnogroup:x:65534:\n',
  subuid: 'root:1:65535\n',
  subgid: 'root:1:65535\n',
}
const unwanted = ['doc', 'man', 'locale', 'perl', 'info'].map((name) => `--exclude=./usr/share/${name}`)

/** Where a thing made from `recipe` is kept. A changed recipe gets a new folder. */
export const cached = (name: string, recipe: unknown) =>
  join(cache, `${name}-${createHash('sha256').update(JSON.stringify(recipe)).digest('hex').slice(0, 8)}`)

export const rootOf = (name: Root) => cached(name, [recipes[name], accounts])

export function whyNoImages(): string | undefined {
  return onPath('apt-get') && onPath('git') ? undefined : 'The notebook images need apt-get and git on PATH.'
}

/** Unpacks those that are missing. It needs root, and installs nothing on the machine. */
export async function installRoots(names: Root[], onProgress: (line: string) => void = () => {}) {
  const missing = names.filter((name) => !existsSync(rootOf(name)))
  if (missing.length === 0) return
  onProgress(`Assembling images (${missing.join(', ')}) from packages. This is needed only once…`)
  await mkdir(cache, { recursive: true })
  const work = await mkdtemp(join(cache, 'work-'))
  try {
    await mkdir(join(work, 'lists/partial'), { recursive: true })
    await writeFile(join(work, 'status'), '')
    await apt(work, ['update'])
    const results = await Promise.allSettled(missing.map((name) => assemble(name, work)))
    for (const result of results) if (result.status === 'rejected') throw result.reason
  } finally {
    await rm(work, { recursive: true, force: true })
  }
}

// With an empty status file, apt takes nothing as installed, and so fetches every dependency.
function apt(work: string, args: string[], archives = work) {
  const options = Object.entries({
    'Dir::State::lists': join(work, 'lists'),
    'Dir::State::status': join(work, 'status'),
    'Dir::Cache': work,
    'Dir::Cache::archives': archives,
    'Debug::NoLocking': true,
    'Acquire::Languages': 'none',
  }).flatMap(([name, value]) => ['-o', `${name}=${value}`])
  return runProgram('apt-get', ['-qq', ...options, ...args])
}

async function assemble(name: Root, work: string) {
  const [root, archives] = [join(work, name), join(work, `${name}-packages`)]
  const { packages, prepare } = recipes[name]
  await mkdir(join(archives, 'partial'), { recursive: true })
  const download = ['install', '--download-only', '--no-install-recommends', 'busybox-static']
  await apt(work, [...download, ...packages], archives)

  for (const folder of ['bin', 'sbin', 'lib', 'lib64']) {
    await mkdir(join(root, 'usr', folder), { recursive: true })
    await symlink(`usr/${folder}`, join(root, folder))
  }
  const unpack = 'file=$1; shift; dpkg-deb --fsys-tarfile "$file" | tar -x --keep-directory-symlink "$@"'
  for (const file of (await readdir(archives)).filter((each) => each.endsWith('.deb')))
    await runProgram('sh', ['-c', unpack, 'sh', join(archives, file), '-C', root, ...unwanted])

  for (const folder of ['tmp', 'var/tmp', 'root', 'dev', 'run/sshd'])
    await mkdir(join(root, folder), { recursive: true })
  for (const folder of ['tmp', 'var/tmp']) await chmod(join(root, folder), 0o1777)
  for (const [file, text] of Object.entries(accounts)) await writeFile(join(root, 'etc', file), text)
  await writeFile(join(root, 'dev/null'), '')
  await runProgram('chroot', [root, '/bin/busybox', '--install', '-s', '/bin'])
  await runProgram('chroot', [root, '/bin/env', '-i', 'PATH=/usr/bin', 'sh', '-c', prepare])
  await rm(join(root, 'dev/null'))
  // Another process may have finished first.
  await rename(root, rootOf(name)).catch((error) => existsSync(rootOf(name)) || Promise.reject(error))
}
