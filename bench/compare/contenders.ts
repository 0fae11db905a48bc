// How each contender is built and started.
import { execFileSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { basename, join, resolve } from 'node:path'

export const contenderNames = ['evenkeel', 'cr-update', 'cr-apply', 'kube-rs', 'kopf'] as const
export type ContenderName = (typeof contenderNames)[number]

export interface Contender {
  command: string
  args: string[]
  /** Of the framework and its language. */
  versions: string
}

export interface BuildOptions {
  /** A folder for Evenkeel's CPU profiles. */
  profiles?: string
  /** What Evenkeel runs, as a path in the checkout. Default: the Widget controller. */
  module?: string
}

const root = join(import.meta.dirname, '../..')
const sources = join(import.meta.dirname, 'contenders')
const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'evenkeel', 'bench')

// Both serve metrics and probes, as they do by default, but on ports that are sure to be free.
export const serving = ['--metrics-bind-address=127.0.0.1:0', '--health-probe-bind-address=127.0.0.1:0']

export const build: Record<ContenderName, (options: BuildOptions) => Contender> = {
  evenkeel: (options) => evenkeelIn(root, options),

  'cr-update': () => controllerRuntime(serving),
  'cr-apply': () => controllerRuntime(['--server-side', ...serving]),

  'kube-rs'() {
    const target = join(cache, 'cargo')
    run('kube-rs', 'cargo', 'build', '--release', '--locked', '--quiet', `--target-dir=${target}`)
    const rust = run('kube-rs', 'rustc', '--version').split(' ')[1]
    return {
      command: join(target, 'release/widget-controller'),
      args: [],
      versions: `kube-rs ${pinned('kube-rs/Cargo.lock', /name = "kube"\nversion = "(.+)"/)} on Rust ${rust}`,
    }
  },

  kopf() {
    const python = join(cache, 'venv/bin/python')
    if (!existsSync(python)) run('kopf', 'python3', '-m', 'venv', join(cache, 'venv'))
    run('kopf', python, '-m', 'pip', 'install', '-q', '--disable-pip-version-check', '-r', 'requirements.txt')
    const controller = join(sources, 'kopf/controller.py')
    return {
      command: python,
      args: ['-m', 'kopf', 'run', '--standalone', '--all-namespaces', '--quiet', controller],
      versions: `kopf ${pinned('kopf/requirements.txt', /^kopf==(.+)/m)} on ${run('kopf', python, '--version')}`,
    }
  },
}

/** The contender from a checkout of Evenkeel that has been built. */
export function evenkeelIn(
  checkout: string,
  { profiles, module = 'bench/compare/contenders/evenkeel/controller.js' }: BuildOptions = {},
): Contender {
  // At the default interval the sampling alone would keep the process from ever looking idle.
  const profiling = profiles ? ['--cpu-prof', '--cpu-prof-interval=4000', `--cpu-prof-dir=${profiles}`] : []
  const controller = join(checkout, module)
  return {
    command: process.execPath,
    args: [...profiling, join(checkout, 'dist/cli/main.js'), 'run', controller, ...serving],
    versions: `Evenkeel ${pinned(join(checkout, 'package.json'), /"version": "(.+?)"/)} on Node.js ${process.versions.node}`,
  }
}

/** `program` is a folder of the Go module. */
export function controllerRuntime(args: string[], program = '.'): Contender {
  const command = join(cache, basename(join('controller-runtime', program)))
  run('controller-runtime', 'go', 'build', '-o', command, program)
  const version = pinned('controller-runtime/go.mod', /sigs\.k8s\.io\/controller-runtime v(\S+)/)
  const go = run('controller-runtime', 'go', 'env', 'GOVERSION').replace('go', 'Go ')
  return { command, args, versions: `controller-runtime ${version} on ${go}` }
}

function run(folder: string, ...command: string[]): string {
  return execFileSync('nice', ['-n', '19', ...command], {
    cwd: join(sources, folder),
    env: { ...process.env, CGO_ENABLED: '0' },
    stdio: ['ignore', 'pipe', 'inherit'],
    encoding: 'utf8',
  }).trim()
}

function pinned(file: string, pattern: RegExp): string {
  const version = pattern.exec(readFileSync(resolve(sources, file), 'utf8'))?.[1]
  if (!version) throw new Error(`${file} names no version.`)
  return version
}
