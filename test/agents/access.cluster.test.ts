import { expect, test } from 'vitest'
import { AgentRun } from 'evenkeel/agents'
import { group, runSpec, startAgents } from './support.js'

test('a new run cannot pass for one from before the upgrade, however it gets its first status', async () => {
  const { client, submit, reach, agent, restart, created } = await startAgents({
    options: { concurrency: { perAgent: 0 } },
  })
  await agent({ security: undefined })
  const secrets = ['vault']
  const template = `${group}/template`
  await client.create(AgentRun, {
    metadata: { name: 'forged' },
    spec: { ...runSpec, secrets },
    status: { phase: 'Pending', emptyListAllowsAll: true },
  })
  await submit('queued', { secrets })
  await submit('template', { secrets }, { annotations: { [template]: 'true' } })
  await submit('edited', {}, { annotations: { [template]: 'true' } })
  await reach('queued', 'ConcurrencyLimit')
  for (const name of ['template', 'edited']) {
    await reach(name, 'Template')
    await client.patch(AgentRun, name, { metadata: { annotations: { [template]: null } }, spec: { secrets } })
  }
  await restart({})
  await submit('early', { secrets, agentRef: { name: 'late' } })
  await reach('early', 'MissingAgent')
  await agent({ security: undefined }, 'late')

  for (const name of ['forged', 'queued', 'template', 'edited', 'early'])
    await reach(name, 'SecretNotAllowed')
  expect(created()).toEqual([])
})
