import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ConfigMap, Secret } from '../../../src/kube/kinds.js'
import { KeyStates } from '../../../src/runtime/state/key-states.js'
import { ReadTracker } from '../../../src/runtime/watches/read-tracker.js'
import { holds } from '../../support/property.js'

const kinds = [ConfigMap, Secret]
const namespaces = ['one', 'two']
const names = ['a', 'b']
const step = fc.record({
  action: fc.constantFrom('get', 'list', 'list by name', 'clear'),
  reader: fc.constantFrom('x', 'y', 'z'),
  kind: fc.constantFrom(...kinds),
  namespace: fc.constantFrom(...namespaces),
  everywhere: fc.boolean(),
  name: fc.constantFrom(...names),
})

test('a change finds exactly the objects whose last reconcile read it', () =>
  holds(
    fc.property(fc.array(step, { size: 'medium' }), (steps) => {
      const tracker = new ReadTracker(new KeyStates())
      let reads: typeof steps = []
      for (const each of steps) {
        const { action, reader, kind, namespace, everywhere, name } = each
        const listedIn = everywhere ? undefined : namespace
        if (action === 'clear') tracker.clear(reader)
        else if (action === 'get') tracker.onObject(reader, kind, { namespace, name })
        else if (action === 'list') tracker.onCollection(reader, kind, listedIn)
        else tracker.onCollection(reader, kind, listedIn, ({ metadata }) => metadata.name === name)
        reads = action === 'clear' ? reads.filter((read) => read.reader !== reader) : [...reads, each]
      }

      for (const kind of kinds)
        for (const namespace of namespaces)
          for (const name of names) {
            const expected = reads.filter(
              (read) =>
                read.kind === kind &&
                (read.namespace === namespace || (read.everywhere && read.action !== 'get')) &&
                (read.name === name || read.action === 'list'),
            )
            expect(new Set(tracker.readersOf(kind, { metadata: { namespace, name } }))).toEqual(
              new Set(expected.map(({ reader }) => reader)),
            )
          }
    }),
  ))
