import { createReadStream } from 'node:fs'
import { copyFile, mkdir, mkdtemp, chmod, rm, stat, symlink, writeFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { pipeline } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import { createGunzip } from 'node:zlib'
import { messageOf, UsageError } from '../../observe/index.js'
import { architecture } from '../programs/catalogue.js'
import { sha256 } from '../programs/download.js'
import { runProgram } from '../programs/run.js'
import { busyboxImage, snapshotterFor } from './config.js'
import type { Sandbox } from './sandbox.js'

/** An image made of files on this machine. */
export interface FolderImage {
  /** Such as `localhost/app:1`. Avoid the tag `latest`, which makes the kubelet try to pull. */
  name: string
  /** The image's root file system. Several are laid over each other, in order. */
  folder: string | readonly string[]
  /** Puts busybox, with `/bin/sh` and `/tmp`, underneath. Default: false. */
  busybox?: boolean
  /** What runs when a container gives no `command`. Default: nothing. */
  entrypoint?: readonly string[]
  /** Default: only the usual PATH. */
  env?: Readonly<Record<string, string>>
  /** Default: root. */
  user?: string
  /** Default: `/`. */
  workingDir?: string
}

/** A Docker or OCI archive, gzipped or not, that names its images; or an image to make from a folder. */
export type ImageSource = { archive: string } | FolderImage

const usualPath = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin'

export async function loadImage(sandbox: Sandbox, source: ImageSource): Promise<void> {
  try {
    await ('archive' in source ? loadArchive(sandbox, source.archive) : loadFolder(sandbox, source))
  } catch (cause) {
    const what = 'archive' in source ? source.archive : source.name
    throw new UsageError(`Cannot load the image ${what}: ${messageOf(cause)}`, { cause })
  }
}

/** It also serves as each pod's sandbox, which is why it sleeps. */
export async function loadBusybox(sandbox: Sandbox): Promise<void> {
  const [program, root] = [join(sandbox.state, 'bin/busybox'), join(sandbox.state, 'busybox')]
  for (const [folder, mode] of [
    ['bin', 0o755],
    ['tmp', 0o1777],
  ] as const) {
    await mkdir(join(root, folder), { recursive: true })
    await chmod(join(root, folder), mode)
  }
  await copyFile(program, join(root, 'bin/busybox'))
  const applets = (await runProgram(program, ['--list'])).trim().split('\n')
  for (const applet of applets) if (applet !== 'busybox') await symlink('busybox', join(root, 'bin', applet))
  await loadFolder(sandbox, { name: busyboxImage, folder: root }, ['sleep', '2147483647'])
}

async function loadArchive(sandbox: Sandbox, archive: string): Promise<void> {
  const isGzip = (await buffer(createReadStream(archive, { end: 1 }))).equals(Buffer.of(0x1f, 0x8b))
  const file = createReadStream(archive, { highWaterMark: 2 ** 20 })
  await importStream(sandbox, isGzip ? pipeline(file, createGunzip(), () => {}) : file)
}

async function loadFolder(sandbox: Sandbox, image: FolderImage, defaultCommand?: string[]): Promise<void> {
  const folders = [image.busybox ? join(sandbox.state, 'busybox') : [], image.folder].flat()
  const work = await mkdtemp(join(sandbox.state, 'image-'))
  try {
    const layers = folders.map((folder, index) => ({ folder, file: `${index}.tar` }))
    const digests: string[] = []
    for (const { folder, file } of layers) {
      if (!(await stat(folder)).isDirectory()) throw new Error(`${folder} is not a folder`)
      await runProgram('tar', ['--numeric-owner', '-C', resolve(folder), '-cf', join(work, file), '.'])
      digests.push(`sha256:${await sha256(join(work, file))}`)
    }
    const Env = Object.entries({ PATH: usualPath, ...image.env }).map(([name, value]) => `${name}=${value}`)
    const config = {
      Env,
      Entrypoint: image.entrypoint,
      Cmd: defaultCommand,
      User: image.user,
      WorkingDir: image.workingDir,
    }
    const rootfs = { type: 'layers', diff_ids: digests }
    const manifest = { Config: 'config.json', RepoTags: [image.name], Layers: layers.map(({ file }) => file) }
    await writeFile(join(work, 'config.json'), JSON.stringify({ architecture, os: 'linux', config, rootfs }))
    await writeFile(join(work, 'manifest.json'), JSON.stringify([manifest]))
    const { packTar } = await import('modern-tar/fs')
    await importStream(sandbox, packTar(work))
  } finally {
    await rm(work, { recursive: true, force: true })
  }
}

async function importStream(sandbox: Sandbox, archive: AsyncIterable<Buffer>): Promise<void> {
  const said = await sandbox.ctr(
    ['images', 'import', `--snapshotter=${snapshotterFor(sandbox.state)}`, '-'],
    archive,
  )
  if (!said.trim()) throw new Error('it names no image. Save it with a name and a tag.')
}
