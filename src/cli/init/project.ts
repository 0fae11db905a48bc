import { lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, relative, resolve } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { gzipSync } from 'node:zlib'
import { packTar, type TarSource } from 'modern-tar/fs'
import { messageOf, UsageError } from '../../base/usage-error.js'
import { manifestsFor } from '../manifests/objects.js'
import { loadControllers } from '../modules.js'
import { ownPackage } from '../own-package.js'
import { asYaml } from '../yaml-output.js'

type Files = Map<string, string | Buffer>

const templates = join(ownPackage.directory, 'assets/init')
const tarball = `vendor/evenkeel-${ownPackage.version}.tgz`
// The placeholder for the project's name. It is itself a valid name, so the templates can be loaded
// unchanged.
const placeholder = 'project-name'

/** Writes a new project, and returns its name. It writes every file or none. */
export async function createProject(folder: string): Promise<string> {
  if (folder === '') throw new UsageError('The folder has no name. Give one, or "." for this folder.')
  const name = nameFor(folder)
  const files: Files = new Map([[tarball, await packOwnCopy()]])
  for (const [path, text] of [...readTemplates(), ...(await generateManifests())])
    files.set(path, text.replaceAll(placeholder, name).replaceAll('EVENKEEL_TARBALL', tarball))
  writeAll(folder, files)
  return name
}

/** A name that suits npm, an image, an API group and a namespace, with room for a suffix. */
function nameFor(folder: string): string {
  const plain = basename(resolve(folder)).normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase()
  const name = plain.replace(/[^a-z\d]+/g, '-').replace(/^[^a-z]+/, '')
  return name.slice(0, 40).replace(/-$/, '') || 'my'
}

const filesIn = (folder: string): string[] =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .sort()

function readTemplates(): [string, string][] {
  return filesIn(templates).map((file) => [
    // npm leaves a .gitignore out of a package, so these are stored without their dots.
    relative(templates, file).replace(/\w+ignore$/, '.$&'),
    readFileSync(file, 'utf8'),
  ])
}

/** What the project's `npm run manifests` writes. */
async function generateManifests(): Promise<[string, string][]> {
  const controllers = await loadControllers([join(templates, 'src/controller.ts')])
  const account = { name: `${placeholder}-controller`, namespace: `${placeholder}-system` }
  return [['deploy/manifests.yaml', asYaml(manifestsFor(controllers, { ...account, leaderElection: true }))]]
}

/** Evenkeel is in no registry, so the project carries the running copy, as a package that npm can install. */
async function packOwnCopy(): Promise<Buffer> {
  const cwd = ownPackage.directory
  // npm warns of the script that builds the package, although it is built already.
  const own = JSON.parse(readFileSync(join(cwd, 'package.json'), 'utf8')) as object
  const manifest = JSON.stringify({ ...own, scripts: undefined }, null, 2)
  const paths = ['dist', 'assets']
    .flatMap((folder) => filesIn(join(cwd, folder)))
    .map((file) => relative(cwd, file))
    .filter((path) => !/(^|\/)(\.|__pycache__)/.test(path))
  const sources: TarSource[] = [
    { type: 'content', content: manifest, target: 'package/package.json' },
    ...['LICENSE', ...paths].map((path): TarSource => ({
      type: 'file',
      source: join(cwd, path),
      target: `package/${path}`,
    })),
  ]
  const archive = packTar(sources, {
    // With no time or owner in it, the same copy always gives the same checksum in a lock file.
    map: (header) => ({ ...header, mtime: new Date(0), uid: 0, gid: 0, uname: '', gname: '' }),
  })
  return gzipSync(await buffer(archive))
}

function writeAll(folder: string, files: Files): void {
  const made: string[] = []
  try {
    const taken = [...files.keys()].filter((path) => lstatSync(join(folder, path), { throwIfNoEntry: false }))
    if (taken.length > 0) throw new Error(`it already holds ${taken.sort().join(', ')}`)
    for (const [path, content] of files) {
      const file = join(folder, path)
      const newFolder = mkdirSync(dirname(file), { recursive: true })
      if (newFolder) made.push(newFolder)
      writeFileSync(file, content, { flag: 'wx' })
      made.push(file)
    }
  } catch (error) {
    for (const path of made) rmSync(path, { recursive: true, force: true })
    throw new UsageError(
      `Cannot make a project in ${folder}: ${messageOf(error)}. Nothing was changed. Choose another folder.`,
    )
  }
}
