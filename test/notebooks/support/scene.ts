import { ServiceAccount } from 'evenkeel/kinds'
import { NotebookValidationJob as Job } from 'evenkeel/notebooks'
import { startScriptedPods, type PodScript } from 'evenkeel/testing'
import { expect, onTestFinished } from 'vitest'
import { startScene } from '../../support/scene.js'
import { job } from './documents.js'

/** A scene whose namespace already takes pods, so that no job spends an attempt on that. */
export async function startPodScene(cluster?: { kubeconfig: string }) {
  const scene = await startScene(cluster)
  await expect.poll(() => scene.client.get(ServiceAccount, 'default')).toBeDefined()
  return scene
}

/** The same with scripted pods, and short ways to deal with a job named `a`. */
export async function startScriptedScene(script: PodScript, cluster?: { kubeconfig: string }) {
  const scene = await startPodScene(cluster)
  const { client, kubeconfig, namespace } = scene
  const pods = await startScriptedPods({ kubeconfig, namespace, script })
  onTestFinished(() => pods.stop())
  const status = async (name = 'a') => (await client.get(Job, name)).status
  return {
    ...{ ...scene, pods, status },
    create: (spec = {}, name = 'a') => client.create(Job, job(name, spec)),
    reach: (fields: object) => expect.poll(status).toMatchObject(fields),
    started: () => pods.started.map(({ metadata }) => metadata.name),
    poke: () => client.patch(Job, 'a', { metadata: { annotations: { poked: String(Math.random()) } } }),
  }
}
