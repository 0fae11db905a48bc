import { lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, relative, resolve } from 'node:path'
import { Header, Pack, ReadEntry } from 'tar'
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

function readTemplates(): [string, string][] {
  return readdirSync(templates, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => [
      // npm leaves a .gitignore out of a package, so these are stored without their dots.
      relative(templates, join(parentPath, name.endsWith('ignore') ? `.${name}` : name)),
      readFileSync(join(parentPath, name), 'utf8'),
    ])
}

/** What the project's `npm run manifests` writes. */
async function generateManifests(): Promise<[string, string][]> {
  const controllers = await loadControllers([join(templates, 'src/controller.ts')])
  const account = { name: `${placeholder}-controller`, namespace: `${placeholder}-system` }
  return [['deploy/manifests.yaml', asYaml(manifestsFor(controllers, { ...account, leaderElection: true }))]]
}

/** Evenkeel is in no registry, so the project carries the running copy, as a package that npm can install. */
function packOwnCopy(): Promise<Buffer> {
  const cwd = ownPackage.directory
  // npm warns of the script that builds the package, although it is built already.
  const own = JSON.parse(readFileSync(join(cwd, 'package.json'), 'utf8')) as object
  const manifest = Buffer.from(JSON.stringify({ ...own, scripts: undefined }, null, 2))
  const header = new Header({ path: 'package.json', type: 'File', mode: 0o644, size: manifest.length })
  const filter = (path: string): boolean => !/(^|\/)(\.|__pycache__)/.test(path)
  const pack = new Pack({ cwd, prefix: 'package', gzip: true, portable: true, noMtime: true, filter })
  return pack.add(new ReadEntry(header).end(manifest)).add('LICENSE').add('dist').add('assets').end().concat()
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
