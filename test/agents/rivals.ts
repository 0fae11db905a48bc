import { startRival } from 'evenkeel/testing'
import { onTestFinished } from 'vitest'

const toRuns = (request) => request.resource === 'agentruns'
/** Matches each kind of write that the controller makes to a run. */
export const writesOf = {
  status: (request) => toRuns(request) && request.verb === 'apply' && request.subresource === 'status',
  finalizer: (request) => toRuns(request) && request.verb === 'patch' && Array.isArray(request.body),
  patch: (request) => toRuns(request) && request.verb === 'patch' && !!request.body.metadata?.labels,
}

export function rival(kind, { kubeconfig, namespace }, options) {
  const started = startRival(kind, { kubeconfig, namespace, ...options })
  onTestFinished(() => started.stop())
  return started
}

export const relabel = (_, write) => ({ metadata: { labels: { touched: String(write) } } })
