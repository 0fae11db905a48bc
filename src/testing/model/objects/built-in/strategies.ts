import type { KubeObject } from '../../../../kube/kind.js'
import { pathSegment } from '../names.js'
import { specOf, type Strategy } from '../strategy.js'

export const builtInStrategies: Record<string, Strategy<KubeObject>> = {
  ...Object.fromEntries(
    ['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding', 'Event'].map((kind) => [
      kind,
      { nameRule: pathSegment },
    ]),
  ),
  ...Object.fromEntries(
    ['Deployment', 'ReplicaSet', 'StatefulSet', 'Job', 'Pod', 'CustomResourceDefinition'].map((kind) => [
      kind,
      { generation: specOf },
    ]),
  ),
}
