export const group = 'agents.proompteng.ai'

export const providerSpec = { binary: '/bin/sh', workload: { image: 'localhost/busybox:1' } }
export const agentSpec = { providerRef: { name: 'shell' }, defaults: { systemPrompt: 'Be brief.' } }
export const runSpec = {
  agentRef: { name: 'helper' },
  implementation: { inline: { text: 'Do it.' } },
  runtime: { type: 'job' },
}
export const workflow = (...steps) => ({ runtime: { type: 'workflow' }, workflow: { steps } })

/** A run's conditions as `{ Ready: 'True/Reconciled' }`. */
export const conditionsOf = ({ status }) =>
  Object.fromEntries(status.conditions.map(({ type, status, reason }) => [type, `${status}/${reason}`]))

/** A stored run, and what it names, for the functions that need no cluster. */
export function stored({ spec = {}, agent = {}, provider = {}, implementations = {}, name = 'one' } = {}) {
  return {
    run: { metadata: { name, namespace: 'team', uid: 'u1' }, spec: { ...runSpec, ...spec }, status: {} },
    found: {
      agent: { metadata: { name: 'helper' }, spec: { ...agentSpec, ...agent } },
      provider: { metadata: { name: 'shell' }, spec: { ...providerSpec, ...provider } },
      implementations: new Map(Object.entries(implementations)),
    },
  }
}
