import { EventEmitter } from 'node:events'
import { expect, test } from 'vitest'
import { watchingCalls } from '../../../src/testing/check/run/calls.js'

class Handle {
  #id = 7
  close() {}
  toString() {
    return `handle ${this.#id}`
  }
}
class Row {
  size = 1
}
class Table extends Map {
  first() {
    return this.get('a')
  }
}
class Cloud extends EventEmitter {
  open = new Set()
  make() {
    return [...this.open.add(new Handle())].at(-1)
  }
  drop(handle) {
    return this.open.delete(handle)
  }
  row() {
    return new Row()
  }
}

test('fakes of any shape work as before, and only their own methods count as calls', async () => {
  const calls = []
  const fakes = watchingCalls(
    {
      cloud: new Cloud(),
      table: new Table([['a', 1]]),
      http: Object.assign(() => 'called', { get: async () => 'got' }),
      frozen: Object.freeze(new Handle()),
    },
    {
      state: () => 'running',
      asynchronous: new Set(),
      inject: ({ target }) => void calls.push(target.replace('fakes.', '')),
      around: (_, make) => make(),
    },
  )
  const handle = fakes.cloud.on('event', () => {}) && fakes.cloud.make()
  expect([`${handle}`, fakes.cloud.drop(handle)]).toEqual(['handle 7', true])
  expect(structuredClone(fakes.cloud.row())).toEqual({ size: 1 })
  expect([[...fakes.table], fakes.table.size, fakes.table.first()]).toEqual([[['a', 1]], 1, 1])
  expect([fakes.http(), await fakes.http.get()]).toEqual(['called', 'got'])
  expect(fakes.frozen).toBeInstanceOf(Handle)
  expect(calls).toEqual(['cloud.make', 'cloud.drop', 'cloud.row', 'table.first', 'http', 'http.get'])
})
