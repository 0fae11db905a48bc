import { expect, onTestFinished, test } from 'vitest'
import { installCrds } from 'evenkeel/testing'
import { startScene } from '../support/scene.js'
import { Errand } from './support/errands.js'
import { startReplica } from './support/replica.js'

test('evenkeel run uses an SDK that was imported first, and exports its last spans before it exits', async () => {
  const { client, kubeconfig, namespace, until } = await startScene()
  await installCrds({ kubeconfig }, [Errand])
  const replica = startReplica('traced', {
    kubeconfig,
    flags: [`--watch-namespace=${namespace}`, `--leader-election-namespace=${namespace}`],
    nodeFlags: ['--import', new URL('support/tracing.js', import.meta.url).href],
  })
  onTestFinished(() => replica.signal('SIGKILL'))
  await client.create(Errand, { metadata: { name: 'a' }, spec: { note: '' } })
  await until(Errand, 'a', 'Ready')
  replica.signal('SIGTERM')
  expect([await replica.exited, replica.hasSaid('Exported reconcile errand')]).toEqual([0, true])
})
