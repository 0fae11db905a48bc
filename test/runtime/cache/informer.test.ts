import { ConfigMap } from 'evenkeel/kinds'
import { expect, test } from 'vitest'
import { Cache } from '../../../src/runtime/cache/cache.js'

const map = (name: string, text: string) => ({
  metadata: { name, uid: name, resourceVersion: '5' },
  data: { text },
})
const list = (resourceVersion: string, ...objects: object[]) => [
  { type: 'LISTING' },
  ...objects.map((object) => ({ type: 'LISTED', object })),
  { type: 'SYNCED', resourceVersion },
]

test('after a restore, one version with other content is a change, and an equal object is not', async () => {
  const informer = new Cache().informer(ConfigMap)
  const heard: unknown[] = []
  informer.listen({
    onChange: ({ object }) => heard.push(object),
    onWentBack: (versions) => heard.push(versions),
  })
  const same = map('same', 'old')
  const events = [
    ...list('20', same, map('other', 'old')),
    ...list('9', map('same', 'old'), map('other', 'new')),
  ]
  await informer.run({ watch: () => events }, { signal: new AbortController().signal })

  expect(heard).toEqual([{ from: '20', to: '9' }, map('other', 'new')])
  expect(informer.get({ name: 'same' })).toBe(same)
})

test('a listener that throws misses that one change, and the others hear of it', async () => {
  const informer = new Cache().informer(ConfigMap)
  const heard: string[] = []
  informer.listen({ onChange: ({ object }) => void (object.data.text === 'bad' && JSON.parse('')) })
  informer.listen({
    onChange: ({ object }) => heard.push(object.metadata.name),
    onSkipped: (object) => heard.push(`skipped ${object.metadata.name}`),
  })
  const added = [map('a', 'bad'), map('b', 'good')].map((object) => ({ type: 'ADDED', object }))
  await informer.run({ watch: () => [...list('1'), ...added] }, { signal: new AbortController().signal })
  expect(heard).toEqual(['skipped a', 'a', 'b'])
})

test('of an object that is not wanted, neither the content nor a copy of it in an annotation is kept', async () => {
  const informer = new Cache().informer(ConfigMap, {}, ({ metadata }) => metadata.name === 'ours')
  const objects = ['ours', 'theirs'].map((name) => map(name, `text of ${name}`))
  objects[1].metadata.annotations = { applied: 'text of theirs' }
  await informer.run({ watch: () => list('9', ...objects) }, { signal: new AbortController().signal })
  expect(JSON.stringify(informer.all()).match(/text of \w+/g)).toEqual(['text of ours'])
  expect(informer.get({ name: 'theirs' }).metadata.uid).toBe('theirs')
})
