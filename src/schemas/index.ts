/**
 * zod schemas of Kubernetes' own shapes, to embed in a resource. Each gives the type that `evenkeel/kinds` has for that
 * shape, so its value can go straight into a child. A field that a schema does not name is stored unchecked,
 * except in a label selector.
 *
 * @packageDocumentation
 */
export { container, envVar, resourceRequirements } from './container.js'
export { podTemplateSpec, volume } from './pod.js'
export { affinity, toleration } from './scheduling.js'
export { labelSelector, quantity } from './values.js'
