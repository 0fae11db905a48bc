/**
 * A private cluster and the means to disturb it, for testing controllers.
 *
 * @packageDocumentation
 */
export { startCluster, type Cluster, type ClusterOptions } from './cluster/cluster.js'
export type { Identity } from './cluster/identity.js'
