/**
 * A Kubernetes controller runtime for TypeScript.
 *
 * @packageDocumentation
 */
export { ApiError } from './failure/api-error.js'
export { backoffDelay } from './failure/backoff.js'
export type { ErrorClass } from './failure/classification.js'
export { classifyError, isConflict } from './failure/classify.js'
export { withConflictRetry, type ConflictBudget } from './failure/conflict-retry.js'
export { CapacityError, TerminalError, TransientError } from './failure/errors.js'
export { probeUntilRefused } from './failure/pass.js'
export type { RetryOptions } from './failure/policy.js'
export type { Duration } from './base/duration.js'
export type * from './kube/client-types.js'
export { createClient, type ClientOptions, type ConnectedClient } from './kube/client.js'
export { defineKind, type KindDefinition, type WrittenObject } from './kube/define-kind.js'
export { stringifyJson } from './kube/json-text.js'
export type { MergePatch } from './kube/json.js'
export type {
  Kind,
  KubeObject,
  Manifest,
  ManifestOf,
  ObjectMeta,
  ObjectOf,
  ObjectRef,
  OwnerReference,
} from './kube/kind.js'
export type { AccessOptions } from './kube/auth/kubeconfig.js'
export type { LabelSelector, Selector } from './kube/selector.js'
export type { NamespacedObject } from './kube/wire.js'
export { freeForm, type SchemaMeta, type ValidationRule } from './resource/annotations.js'
export {
  childrenCreatedOnce,
  standingOf,
  type Condition,
  type ConditionInput,
  type RuntimeStatus,
  type Standing,
} from './resource/conditions.js'
export { crdOf } from './resource/crd.js'
export type {
  ConverterInput,
  ConverterOutput,
  PrinterColumn,
  Resource,
  ResourceManifest,
  ResourceObject,
  ResourceOptions,
  ScalePaths,
  VersionOptions,
} from './resource/resource-types.js'
export { defineResource } from './resource/resource.js'
export type { SourceOptions } from './runtime/cache/cache.js'
export type * from './runtime/define/admission-types.js'
export type * from './runtime/define/context-types.js'
export type {
  CachedReader,
  CleanupResult,
  Controller,
  ControllerOptions,
  ErrorReport,
  Failure,
  Indexes,
  Limit,
  Lookup,
  Note,
  Owned,
  ReadinessRule,
  Result,
  Source,
  SourceContext,
  TakeOver,
  Verb,
  Watched,
} from './runtime/define/controller-types.js'
export { defineAdmission } from './runtime/define/define-admission.js'
export { defineController } from './runtime/define/define-controller.js'
export { defineOutside, type OutsideOptions } from './runtime/define/define-outside.js'
export type * from './runtime/define/outside-types.js'
export type { Definition } from './runtime/define/definitions.js'
export type { WebhookOptions } from './runtime/define/webhook-site.js'
export type { LeaderElectionOptions } from './runtime/leader/options.js'
export type { Activity, Manager, ManagerOptions, ObjectState } from './runtime/manager/types.js'
export { createManager } from './runtime/manager/manager.js'
export { rulesFor } from './runtime/rbac/roles.js'
export { readinessOf } from './workloads/readiness.js'
export { readStartProblem } from './runtime/write/start-problem.js'
