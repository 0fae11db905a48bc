import type { KeyPair } from '../../base/authority.js'

export interface Credentials extends KeyPair {
  /** The authority of clients' certificates. */
  ca: string
  /** The administrator's. */
  token: string
}

/** From the cluster to its thread, which answers each with `done` or `failed`, in order. */
export type Order = { type: 'listen'; credentials: Credentials } | { type: 'close' }

export type Report =
  { type: 'done'; port: number } | { type: 'failed'; message: string } | { type: 'notice'; message: string }
