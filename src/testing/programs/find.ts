import { accessSync, constants, statSync } from 'node:fs'
import { delimiter, join, resolve } from 'node:path'
import { messageOf, UsageError } from '../../observe/index.js'
import { unconfined } from '../confinement/confinement.js'
import { addToCache, cachedPrograms } from './cache.js'
import { sourceOf, type ProgramName } from './catalogue.js'
import { download } from './download.js'
import { runProgram } from './run.js'

interface Search {
  onProgress: (message: string) => void
  env?: NodeJS.ProcessEnv
}

const pathOf = (env: NodeJS.ProcessEnv) => env.PATH?.split(delimiter) ?? []

const within = (folders: (string | undefined)[], name: string) =>
  folders.flatMap((folder) => (folder ? [resolve(folder, name)] : []))

export const onPath = (name: string, env = process.env): string | undefined =>
  within(pathOf(env), name).find(isExecutable)

/** A program that is already here: in KUBEBUILDER_ASSETS, on PATH, or in the cache. */
export function installed(name: ProgramName, env = process.env): string | undefined {
  const { usualPaths = [], pinned, suits = () => true } = sourceOf(name, env)
  const elsewhere = pinned ? [] : [env.KUBEBUILDER_ASSETS, ...pathOf(env)]
  const paths = within([...elsewhere, cachedPrograms(env)], name)
  return [...paths, ...usualPaths].find((path) => isExecutable(path) && suits(path))
}

/** The path of each program. Those that are not here come from conda-forge, or else from their official releases. */
export async function findPrograms<Name extends ProgramName>(
  names: readonly Name[],
  { onProgress, env = process.env }: Search,
): Promise<Record<Name, string>> {
  const missing = () => names.filter((name) => !installed(name, env))
  const problems: string[] = []
  for (const install of [installFromConda, installReleases]) {
    if (missing().length === 0) break
    await install(missing(), { onProgress, env }).catch((error: unknown) => problems.push(messageOf(error)))
  }
  if (missing().length > 0) {
    const causes = problems.length > 0 ? `: ${problems.join('; ')}` : ''
    throw new UsageError(`Cannot find or install ${missing().join(', ')}${causes}. ${fixFor(missing(), env)}`)
  }
  return Object.fromEntries(names.map((name) => [name, installed(name, env)])) as Record<Name, string>
}

function fixFor(missing: readonly ProgramName[], env: NodeJS.ProcessEnv): string {
  const fixes = missing.map((name) => {
    const { pinned, conda, advice } = sourceOf(name, env)
    if (pinned) return 'Check EVENKEEL_KUBERNETES_VERSION, or unset it.'
    const orConda = conda && !condaOnPath(env) ? ', or install micromamba' : ''
    return advice ?? `Put the programs on PATH or in the folder that KUBEBUILDER_ASSETS names${orConda}.`
  })
  return [...new Set(fixes)].join(' ')
}

const condaOnPath = (env: NodeJS.ProcessEnv): string | undefined =>
  ['micromamba', 'mamba', 'conda'].map((name) => onPath(name, env)).find(Boolean)

async function installFromConda(wanted: ProgramName[], { onProgress, env }: Required<Search>): Promise<void> {
  const names = wanted.filter((name) => sourceOf(name, env).conda)
  const conda = condaOnPath(env)
  if (!conda || names.length === 0) return
  onProgress(`Installing ${names.join(', ')} from conda-forge. This is needed only once…`)
  await addToCache(env, async (folder) => {
    const prefix = join(folder, 'conda')
    const packages = new Set(names.flatMap((name) => sourceOf(name, env).conda ?? []))
    const flags = ['--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge']
    await runProgram(conda, ['create', ...flags, ...packages], { env })
    return Object.fromEntries(names.map((name) => [name, join(prefix, 'bin', name)]))
  })
}

async function installReleases(names: ProgramName[], { onProgress, env }: Required<Search>): Promise<void> {
  if (process.platform !== 'linux') throw new Error('the official releases are for Linux only')
  for (const name of names) {
    const { release } = sourceOf(name, env)
    if (!release) continue
    onProgress(`Downloading ${release.url}…`)
    await addToCache(env, async (folder) => {
      const file = await unconfined(() => download(release, folder, env))
      return { [name]: release.member ? join(folder, release.member) : file }
    })
  }
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK)
    return statSync(path).isFile()
  } catch {
    return false
  }
}
