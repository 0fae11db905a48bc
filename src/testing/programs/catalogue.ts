import { spawnSync } from 'node:child_process'
import { UsageError } from '../../base/usage-error.js'

/** What Evenkeel is tested against. The default is the newest that conda-forge has. */
export const testedVersions = { oldest: '1.30.3', default: '1.34.3', newest: '1.37.3' }
const etcdVersion = 'v3.5.21'
const containerdVersion = '1.7.28'
const runcVersion = 'v1.3.3'
const cniVersion = 'v1.7.1'

/** The version of Kubernetes to install. */
export function kubernetesVersion({ EVENKEEL_KUBERNETES_VERSION: chosen }: NodeJS.ProcessEnv): string {
  if (!chosen) return testedVersions.default
  if (/^\d+\.\d+\.\d+$/.test(chosen)) return chosen
  throw new UsageError(
    `EVENKEEL_KUBERNETES_VERSION is "${chosen}". Give a whole version, such as ${testedVersions.oldest}.`,
  )
}

/** A file that a project publishes. */
export interface Release {
  url: string
  /** A file that holds the SHA-256 of that one, alone or in the form that sha256sum prints. */
  checksums: string
  /** Where the program is inside it, if it is a tar archive. */
  member?: string
}

interface Source {
  /** The package on conda-forge. */
  conda?: string
  /** The official release for Linux. */
  release?: Release
  /** Where packages put it, if not on PATH. */
  usualPaths?: string[]
  /** It must be the version that we install, so only the cache is searched. */
  pinned?: boolean
  /** Whether a copy that is already here will do. */
  suits?: (path: string) => boolean
  /** What a person can do if it is missing, for a program that conda-forge does not have. */
  advice?: string
}

const architectures: Partial<Record<string, string>> = { x64: 'amd64', ppc64: 'ppc64le' }
/** This machine's architecture, as Go and container images name it. */
export const architecture = architectures[process.arch] ?? process.arch

function kubernetes(program: string, part: 'server' | 'client' | 'node', env: NodeJS.ProcessEnv): Source {
  const version = kubernetesVersion(env)
  const url = `https://dl.k8s.io/release/v${version}/bin/linux/${architecture}/${program}`
  return {
    conda: `kubernetes-${part}=${version}`,
    release: { url, checksums: `${url}.sha256` },
    pinned: Boolean(env.EVENKEEL_KUBERNETES_VERSION),
  }
}

function gitHub(repository: string, tag: string, file: string, checksums: string, member?: string): Release {
  const folder = `https://github.com/${repository}/releases/download/${tag}`
  return { url: `${folder}/${file}`, checksums: `${folder}/${checksums}`, member }
}

const etcd = `etcd-${etcdVersion}-linux-${architecture}`
const containerd = `containerd-${containerdVersion}-linux-${architecture}.tar.gz`
const cni = `cni-plugins-linux-${architecture}-${cniVersion}.tgz`

const output = (command: string, ...args: string[]) => String(spawnSync(command, args).stdout)

/** Where each program can be had. */
const catalogue = (env: NodeJS.ProcessEnv) =>
  ({
    etcd: {
      conda: 'etcd',
      release: gitHub('etcd-io/etcd', etcdVersion, `${etcd}.tar.gz`, 'SHA256SUMS', `${etcd}/etcd`),
    },
    'kube-apiserver': kubernetes('kube-apiserver', 'server', env),
    'kube-controller-manager': kubernetes('kube-controller-manager', 'server', env),
    kubectl: kubernetes('kubectl', 'client', env),
    'kube-scheduler': kubernetes('kube-scheduler', 'server', env),
    kubelet: kubernetes('kubelet', 'node', env),
    runc: {
      conda: 'runc',
      release: gitHub('opencontainers/runc', runcVersion, `runc.${architecture}`, 'runc.sha256sum'),
    },
    // ctr and the shim are taken from beside it. NRI came with 1.7.
    containerd: {
      release: gitHub(
        'containerd/containerd',
        `v${containerdVersion}`,
        containerd,
        `${containerd}.sha256sum`,
        'bin/containerd',
      ),
      suits: (path) => !/containerd\S* v?1\.[0-6]\./.test(output(path, '--version')),
      advice:
        "Install containerd 1.7 or later, such as your system's package containerd, and put it on PATH.",
    },
    // The other CNI plug-ins are taken from beside it. A `bridge` on PATH is a different program.
    'cni-bridge': {
      release: gitHub('containernetworking/plugins', cniVersion, cni, `${cni}.sha256`, 'bridge'),
      usualPaths: ['/opt/cni/bin/bridge', '/usr/lib/cni/bridge', '/usr/libexec/cni/bridge'],
      advice:
        'Install the package containernetworking-plugins, or unpack the CNI plug-ins into /opt/cni/bin.',
    },
    // It goes into an image alone, so it may need no library.
    busybox: {
      suits: (path) => !output('ldd', path).includes('=>'),
      advice: 'Install the package busybox-static.',
    },
  }) satisfies Record<string, Source>

export type ProgramName = keyof ReturnType<typeof catalogue>

export const sourceOf = (name: ProgramName, env: NodeJS.ProcessEnv): Source => catalogue(env)[name]
