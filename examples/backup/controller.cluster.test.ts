import { Job } from 'evenkeel/kinds'
import { startScriptedPods } from 'evenkeel/testing'
import { expect, onTestFinished, test } from 'vitest'
import { startScene } from '../../test/support/scene.js'
import controller, { Backup } from './controller.js'

test('each backup runs once, and keeps its outcome after its Job is deleted', async () => {
  const scene = await startScene()
  const { client, kubeconfig, namespace } = scene
  const pods = await startScriptedPods({
    kubeconfig,
    namespace,
    script: (pod) => ({ exitCode: pod.spec?.containers[0]?.command?.[0] === 'true' ? 0 : 1 }),
  })
  onTestFinished(() => pods.stop())
  scene.skipRetryWaits()
  await scene.start(controller)
  await client.create(Backup, { metadata: { name: 'good' }, spec: { command: ['true'] } })
  await client.create(Backup, { metadata: { name: 'bad' }, spec: { command: ['false'] } })
  await scene.until(Backup, 'good', 'Ready')
  expect((await scene.until(Backup, 'bad', 'Stalled')).message).toBe('Job bad failed')

  await client.delete(Job, 'good')
  await scene.untilGone(Job, 'good')
  await scene.quiet()
  expect((await scene.standing(Backup, 'good'))?.state).toBe('Ready')
  expect(scene.proxy.count({ verb: 'create', resource: 'jobs' })).toBe(2)
})
