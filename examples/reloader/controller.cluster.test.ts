import { ConfigMap, Deployment } from 'evenkeel/kinds'
import { applyManifests } from 'evenkeel/testing'
import { expect, test } from 'vitest'
import { startScene } from '../../test/support/scene.js'
import controller from './controller.js'

test("a Deployment's annotation follows the content of its ConfigMap", async () => {
  const scene = await startScene()
  const { client } = scene
  const digest = async () =>
    (await client.get(Deployment, 'web'))?.spec?.template.metadata?.annotations?.['example.com/config-digest']
  scene.skipRetryWaits()
  await scene.start(controller)
  await applyManifests(scene, [import.meta.dirname])
  await expect.poll(digest).toMatch(/^[\da-f]{64}$/)
  const first = await digest()

  await client.patch(ConfigMap, 'web-settings', { data: { colour: 'green' } })
  await expect.poll(digest).not.toBe(first)
  await client.patch(ConfigMap, 'web-settings', { data: { colour: 'blue' } })
  await expect.poll(digest).toBe(first)
})
