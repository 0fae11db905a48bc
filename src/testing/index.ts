/**
 * A private cluster and fault injection, for testing controllers.
 *
 * @packageDocumentation
 */
export { startCluster, type Cluster, type ClusterOptions } from './cluster.js'
export type { Identity } from './cluster/identity.js'
export { applyManifests, installCrds, type Applied, type ApplyTarget } from './install.js'
export { readManifests, type AnyManifest } from './manifests.js'
export { faults, type Fault, type Reply } from './proxy/faults.js'
export { startFaultProxy, type FaultProxy, type FaultProxyOptions } from './proxy/proxy.js'
export type { ProxiedRequest, RequestMatch, Verb } from './proxy/request.js'
export type { Rule, RuleOptions } from './proxy/rules.js'
export type { FolderImage, ImageSource } from './node/images.js'
export type { ClusterNode } from './node/node.js'
export { whyNoNode } from './node/requirements.js'
export type { ContainerOutcome, PodOutcome } from './pods/outcome.js'
export type { PodScript } from './pods/pod-run.js'
export { startScriptedPods, type ScriptedPods, type ScriptedPodsOptions } from './pods/scripted-pods.js'
export { startRival, type Rival, type RivalOptions } from './rival.js'
export { startTestEnv, type TestEnv, type TestEnvOptions } from './test-env.js'
export {
  preview,
  type Preview,
  type PreviewObject,
  type PreviewOptions,
  type PreviewWrite,
} from './preview/preview.js'
export { checkConvergence } from './check/check.js'
export type { FaultName } from './check/scenario/faults.js'
export { ConvergenceError } from './check/report.js'
export type * from './check/scenario/types.js'
