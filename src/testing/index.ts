/**
 * A private cluster and the means to disturb it, for testing controllers.
 *
 * @packageDocumentation
 */
export { startCluster, type Cluster, type ClusterOptions } from './cluster/cluster.js'
export type { Identity } from './cluster/identity.js'
export { faults, type Fault, type Reply } from './proxy/faults.js'
export { startFaultProxy, type FaultProxy } from './proxy/proxy.js'
export type { ProxiedRequest, RequestMatch, Verb } from './proxy/request.js'
export type { Rule, RuleOptions } from './proxy/rules.js'
export type { FolderImage, ImageSource } from './node/images.js'
export type { ClusterNode } from './node/node.js'
export { whyNoNode } from './node/requirements.js'
