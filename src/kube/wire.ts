import type { Kind, KubeObject, Manifest } from './kind.js'

/** A type from `@kubernetes/client-node` as JSON has it: times are text, and reserved words lose their `_`. */
export type Wire<T> = T extends Date
  ? string
  : T extends readonly (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [K in keyof T as K extends `_${infer Word}` ? Word : K]: Wire<T[K]> }
      : T

/** The fields of a built-in kind other than its identity. */
export type Body<Model> = Omit<Wire<Model>, keyof KubeObject>

/** A stored object of a namespaced kind. */
export interface NamespacedObject extends KubeObject {
  metadata: KubeObject['metadata'] & { namespace: string }
}

/** A built-in kind whose objects live in a namespace. */
export type NamespacedKind<Model> = Kind<NamespacedObject & Body<Model>, Manifest & Body<Model>>

/** A built-in kind whose objects belong to the whole cluster. */
export type ClusterKind<Model> = Kind<KubeObject & Body<Model>, Manifest & Body<Model>>
