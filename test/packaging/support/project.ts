import { execFile } from 'node:child_process'
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

export const checkout = fileURLToPath(new URL('../../..', import.meta.url))

export type Project = ReturnType<typeof emptyProject>

/** A user's project, with no node_modules in it or above it. */
export function emptyProject() {
  const folder = mkdtempSync(join(tmpdir(), 'evenkeel-project-'))
  const path = (name: string) => join(folder, name)

  function write(name: string, text: string) {
    mkdirSync(dirname(path(name)), { recursive: true })
    writeFileSync(path(name), text)
    return path(name)
  }

  /** Resolves to the standard output. A failure includes it too, since tsc reports there. */
  async function run(command: string, args: string[], env: Record<string, string> = {}) {
    const options = { cwd: folder, env: { ...process.env, NODE_PATH: '', ...env } }
    const { stdout } = await promisify(execFile)(command, args, options).catch((error) => {
      throw new Error(`${error.message}\n${error.stdout}`)
    })
    return stdout
  }

  const node = (args: string[], env?: Record<string, string>) => run(process.execPath, args, env)
  write('package.json', '{ "type": "module" }')
  return { folder, path, write, run, node, remove: () => rmSync(folder, { recursive: true }) }
}

/** A project that has installed a tarball of the built checkout, zod, and any `others`. */
export async function installedProject(...others: string[]) {
  const project = emptyProject()
  // npm 10 runs `prepare` even under --ignore-scripts, which would rebuild dist/ under other tests. So pack a copy.
  const manifest = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'))
  project.write('copy/package.json', JSON.stringify({ ...manifest, scripts: {} }))
  for (const name of ['dist', 'assets', 'LICENSE', 'README.md'])
    cpSync(join(checkout, name), project.path(`copy/${name}`), { recursive: true })
  const tarball = (await project.run('npm', ['pack', './copy', '--silent'])).trim()
  await project.run('npm', [
    'install',
    `./${tarball}`,
    'zod',
    ...others,
    '--prefer-offline',
    '--no-audit',
    '--no-fund',
  ])
  rmSync(project.path('copy'), { recursive: true })
  return project
}

/** Gives the project the checkout's copy of a development tool, which saves a download. */
export function lend(project: Project, name: string) {
  mkdirSync(dirname(project.path(`node_modules/${name}`)), { recursive: true })
  symlinkSync(join(checkout, 'node_modules', name), project.path(`node_modules/${name}`))
}

/** Compiles with the checkout's tsc, which finds types only in the project. */
export function compile(project: Project, tsconfig: string, ...flags: string[]) {
  return project.node([join(checkout, 'node_modules/typescript/bin/tsc'), '-p', tsconfig, ...flags])
}
