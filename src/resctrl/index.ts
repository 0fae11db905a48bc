/**
 * Cache and memory-bandwidth monitoring for each pod, as an NRI plugin that survives running out of RMIDs.
 *
 * @packageDocumentation
 */
export { startResctrlAgent, type ResctrlAgent, type ResctrlAgentOptions } from './agent/agent.js'
export { checkNode, type NodeCheck } from './agent/check.js'
export { ResctrlError } from './errors.js'
export { openCgroups, type CgroupOptions, type ThreadSource } from './kernel/cgroups.js'
export type { DomainCounters } from './kernel/counters.js'
export type { FileSystem } from './kernel/file-system.js'
export { openResctrl, type MonitoringGroup, type Resctrl, type ResctrlOptions } from './kernel/resctrl.js'
export { connectNri, type NriConnection, type NriOptions } from './nri/connection.js'
export type { Container, NriHandler, PodSandbox } from './nri/handler.js'
export type {
  ContainerSyncState,
  PodDiagnosis,
  PodResctrlEvent,
  PodResctrlState,
  PodSnapshot,
  Problem,
  ResctrlGroupState,
} from './plugin/events.js'
export { ResctrlPlugin, type ResctrlPluginOptions } from './plugin/plugin.js'
export { RetryError, type RetrySummary } from './plugin/retry.js'
