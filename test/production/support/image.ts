// Builds Dockerfiles with buildah where no image can be pulled, on a base assembled from packages.
import { existsSync, realpathSync } from 'node:fs'
import { chmod, cp, mkdir, mkdtemp, rm, symlink } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join, relative, resolve } from 'node:path'
import { snapshotterFor } from '../../../src/testing/node/config.js'
import { installed } from '../../../src/testing/programs/find.js'
import { runProgram } from '../../../src/testing/programs/run.js'
import { whyNoNode, type ClusterNode } from '../../../src/testing/index.js'
import { toolPath, whyNo } from './tools.js'

const baseImage = 'localhost/node:24'
export const whyNoImage = () => whyNoNode() ?? whyNo('buildah', 'node-24')

/** Node.js and npm in /usr/local, the libraries that they need, and busybox. */
async function assembleBase(root: string) {
  const node = realpathSync(toolPath('node-24'))
  const prefix = dirname(dirname(node))
  const libraries = (await runProgram('ldd', [node])).match(/\/\S+(?= \(0x)/g).map((path) => resolve(path))
  for (const file of [node, ...libraries]) {
    const place = file.startsWith(prefix) ? join('usr/local', relative(prefix, file)) : file
    await cp(file, join(root, place), { dereference: true })
  }
  await cp(join(prefix, 'lib/node_modules/npm'), join(root, 'usr/local/lib/node_modules/npm'), {
    recursive: true,
  })
  for (const name of ['npm', 'npx'])
    await symlink(`../lib/node_modules/npm/bin/${name}-cli.js`, join(root, 'usr/local/bin', name))
  await cp(installed('busybox'), join(root, 'bin/busybox'), { dereference: true })
  await runProgram('chroot', [root, '/bin/busybox', '--install', '-s', '/bin'])
  await symlink('../bin', join(root, 'usr/bin'))
  await mkdir(join(root, 'tmp'))
  await chmod(join(root, 'tmp'), 0o1777)
}

/** npm in the build uses this machine's registry, certificates and cache, so it seldom has to fetch. */
async function npmSettings() {
  const setting = async (name: string) => (await runProgram('npm', ['config', 'get', name])).trim()
  const [registry, cache, cafile] = await Promise.all(['registry', 'cache', 'cafile'].map(setting))
  const certificates = [cafile, process.env.NODE_EXTRA_CA_CERTS].find((path) => path && existsSync(path))
  const env = [
    `npm_config_registry=${registry}`,
    'npm_config_prefer_offline=true',
    'npm_config_cache=/run/npm',
  ]
  const volumes = [`${cache}:/run/npm`]
  if (certificates) {
    env.push('npm_config_cafile=/run/ca.pem')
    volumes.push(`${certificates}:/run/ca.pem:ro`)
  }
  return { env, volumes }
}

/** Builds the Dockerfile in `context`, and loads the image into the node. Returns what it adds to its base. */
export async function buildImage(context: string, name: string, node: Promise<ClusterNode>) {
  const work = await mkdtemp(join(tmpdir(), 'evenkeel-image-'))
  const driver = snapshotterFor(work) === 'overlayfs' ? 'overlay' : 'vfs'
  const storage = [`--root=${work}/storage`, `--runroot=${work}/run`, `--storage-driver=${driver}`]
  const buildah = async (...args: string[]) => (await runProgram('buildah', [...storage, ...args])).trim()
  try {
    const [{ env, volumes }] = await Promise.all([npmSettings(), assembleBase(join(work, 'base'))])
    const base = await buildah('from', 'scratch')
    await buildah('copy', base, join(work, 'base'), '/')
    await buildah('config', ...['PATH=/usr/local/bin:/bin', ...env].map((each) => `--env=${each}`), base)
    await buildah('commit', '--rm', base, baseImage)

    const flags = ['--isolation=chroot', '--pull-never', ...volumes.map((each) => `--volume=${each}`)]
    await buildah('build', ...flags, `--build-arg=BASE_IMAGE=${baseImage}`, `--tag=${name}`, context)
    const archive = join(work, 'image.tar')
    await buildah('push', name, `docker-archive:${archive}:${name}`)
    await (await node).loadImage({ archive })
    const { Manifest } = JSON.parse(await buildah('inspect', '--type=image', name))
    return { addedBytes: JSON.parse(Manifest).layers.at(-1).size }
  } finally {
    await buildah('rm', '--all')
    await rm(work, { recursive: true, force: true })
  }
}
