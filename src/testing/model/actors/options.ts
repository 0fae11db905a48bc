import type { Clock, Random } from '../../../observe/clock.js'

/** A part of Kubernetes that acts on what the API server stores. */
export type Actor =
  | 'garbage-collector'
  | 'namespace'
  | 'service-account'
  | 'quota'
  | 'claim-protection'
  | 'job'
  | 'deployment'
  | 'replica-set'
  | 'stateful-set'
  | 'disruption'
  | 'autoscaler'
  | 'kubelet'

export interface ActorOptions {
  clock: Clock
  random: Random
  /** Runs one piece of an actor's work, at once or at any later time. The work rejects only for a fault in the model. */
  later(this: void, actor: Actor, work: () => Promise<void>): void
}
