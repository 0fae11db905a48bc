import { readFileSync, statfsSync } from 'node:fs'
import { join } from 'node:path'
import { apiServiceAddress } from '../cluster/control-plane.js'

export const nodeName = 'test-node'
export const nodeAddress = '10.88.0.1'
export const busyboxImage = 'localhost/busybox:1'

// With no default route, a pod's attempt to reach anything else fails at once.
const ipam = { type: 'host-local', subnet: '10.88.0.0/24', routes: [{ dst: `${apiServiceAddress}/32` }] }

export const cniConfig = JSON.stringify({
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [{ type: 'bridge', bridge: 'pods', isGateway: true, ipam }],
})

/** overlayfs cannot be stacked on itself, as it would be in a container. */
export const snapshotterFor = (state: string): string =>
  statfsSync(state).type === 0x794c7630 ? 'native' : 'overlayfs'

export function containerdConfig(state: string, cniPlugins: string): string {
  const path = (name: string) => JSON.stringify(join(state, name))
  return `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${busyboxImage}"
  restrict_oom_score_adj = true # lowering a score takes CAP_SYS_RESOURCE, which root may lack
  disable_apparmor = true # its profiles are machine-wide
  disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".containerd]
  snapshotter = "${snapshotterFor(state)}"
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = ${JSON.stringify(cniPlugins)}
  conf_dir = ${path('cni')}
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = ${path('registries')}
[plugins."io.containerd.nri.v1.nri"]
  disable = false
  plugin_path = ${path('nri')}
  plugin_config_path = ${path('nri')}
[plugins."io.containerd.internal.v1.opt"]
  path = ${path('opt')}
`
}

export function kubeletConfig(state: string, clientCAFile: string): string {
  const [, openFiles] = /Max open files +\d+ +(\d+)/.exec(readFileSync('/proc/self/limits', 'utf8')) ?? []
  return JSON.stringify({
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
    cgroupDriver: 'cgroupfs',
    authentication: { x509: { clientCAFile }, anonymous: { enabled: false }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
    volumePluginDir: join(state, 'volume-plugins'),
    maxPods: 250,
    resolvConf: '',
    makeIPTablesUtilChains: false,
    failSwapOn: false,
    failCgroupV1: false, // true by default from Kubernetes 1.35
    // The defaults of these two take CAP_SYS_RESOURCE.
    oomScoreAdj: 0,
    maxOpenFiles: Number(openFiles),
    // A loaded image cannot be pulled again, and a well-filled disk is no reason to evict.
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '10Mi' },
  })
}
