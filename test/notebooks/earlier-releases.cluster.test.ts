import { ConfigMap, Pod } from 'evenkeel/kinds'
import { createNotebookControllers } from 'evenkeel/notebooks'
import { expect, test } from 'vitest'
import { scriptText } from '../../src/git/scripts.js'
import { filesOfEarlierRelease } from '../../src/notebooks/manifests/earlier-releases.js'
import { startScriptedScene } from './support/scene.js'
import { passes } from './support/scripted.js'

const command = ['sh', '/evenkeel/fetch.sh']

test('a pod of release 0.1.0 whose ConfigMap is lost gets the script that it clones with', async () => {
  const { start, create, reach, client, pods, started } = await startScriptedScene(() => ({ ends: 'never' }))
  const files = async () => (await client.get(ConfigMap, 'a-runner'))?.data
  const first = await start(createNotebookControllers({ env: {} }))
  await create()
  await reach({ message: expect.stringContaining('is running') })
  expect(Object.keys(await files())).not.toContain('fetch.sh')
  await first.abort()

  const { metadata, spec } = await client.get(Pod, 'a-validation')
  const { name, labels, annotations, ownerReferences } = metadata
  await client.delete(Pod, name)
  await expect.poll(() => client.get(Pod, name)).toBeUndefined()
  const earlier = await client.create(Pod, {
    metadata: { name, labels, annotations, ownerReferences },
    spec: {
      ...spec,
      nodeName: undefined,
      initContainers: spec.initContainers.map((each) => ({ ...each, command })),
    },
  })
  await client.delete(ConfigMap, 'a-runner')
  await expect.poll(started).toHaveLength(2)

  await start(createNotebookControllers({ env: {} }))
  await expect
    .poll(files)
    .toMatchObject({ 'fetch.sh': scriptText('fetch'), '__main__.py': expect.any(String) })
  await pods.end(pods.started.at(-1), passes)
  await reach({ phase: 'Succeeded' })
  expect((await client.get(Pod, name)).metadata.uid).toBe(earlier.metadata.uid)
})

test('a build of release 0.1.0 needs that script too', () => {
  const build = { metadata: {}, spec: { pipelineSpec: { tasks: [{ taskSpec: { steps: [{ command }] } }] } } }
  expect(Object.keys(filesOfEarlierRelease(build))).toEqual(['fetch.sh'])
})
