export const kubernetesVersion = '1.34.3'
const etcdVersion = 'v3.5.21'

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
}

const architectures: Partial<Record<string, string>> = { x64: 'amd64', ppc64: 'ppc64le' }
/** This machine's architecture, as Go and container images name it. */
export const architecture = architectures[process.arch] ?? process.arch

function kubernetes(program: string, part: 'server' | 'client' | 'node'): Source {
  const url = `https://dl.k8s.io/release/v${kubernetesVersion}/bin/linux/${architecture}/${program}`
  return { conda: `kubernetes-${part}=${kubernetesVersion}`, release: { url, checksums: `${url}.sha256` } }
}

function gitHub(repository: string, tag: string, file: string, checksums: string, member?: string): Release {
  const folder = `https://github.com/${repository}/releases/download/${tag}`
  return { url: `${folder}/${file}`, checksums: `${folder}/${checksums}`, member }
}

const etcd = `etcd-${etcdVersion}-linux-${architecture}`

/** Where each program can be had. */
export const catalogue = {
  etcd: {
    conda: 'etcd',
    release: gitHub('etcd-io/etcd', etcdVersion, `${etcd}.tar.gz`, 'SHA256SUMS', `${etcd}/etcd`),
  },
  'kube-apiserver': kubernetes('kube-apiserver', 'server'),
  'kube-controller-manager': kubernetes('kube-controller-manager', 'server'),
  kubectl: kubernetes('kubectl', 'client'),
} satisfies Record<string, Source>

export type ProgramName = keyof typeof catalogue

export const sourceOf = (name: ProgramName): Source => catalogue[name]
