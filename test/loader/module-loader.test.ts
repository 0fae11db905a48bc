import { TerminalError } from 'evenkeel'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { ModuleLoader } from '../../src/loader/module-loader.js'

function project(files) {
  const folder = mkdtempSync(join(tmpdir(), 'module-loader-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text)
  return join(folder, Object.keys(files)[0])
}

test.each(['ts', 'js', 'mjs'])(
  'the variables of an imported .%s file start anew, and are shared within one start',
  async (type) => {
    const main = project({
      'main.mjs': `import './other.js'\nconst { seen } = await import('./state.${type}')\nexport default seen.push('main')`,
      'other.ts': `import { seen } from './state.${type}'\nseen.push('other' as string)`,
      [`state.${type}`]: 'export const seen = []',
      'package.json': '{ "type": "module" }',
    })
    const loader = new ModuleLoader()
    expect([(await loader.begin()(main)).default, (await loader.begin()(main)).default]).toEqual([2, 2])
  },
)

test('a lone file gets the running Evenkeel, its zod, JSON and what Node.js offers', async () => {
  const main = project({
    'main.ts': `import path from 'node:path'
      import data from './data.json' with { type: 'json' }
      export { TerminalError } from 'evenkeel'
      export { Pod } from 'evenkeel/kinds'
      export { z } from 'zod'
      export const text = [data.word, path.basename(import.meta.url), path.basename(import.meta.filename)].join()`,
    'data.json': '{ "word": "hello" }',
  })
  const loaded = await new ModuleLoader().begin()(main)
  expect(loaded.TerminalError).toBe(TerminalError)
  expect(loaded.z.object).toBe(z.object)
  expect([loaded.Pod.plural, loaded.text]).toEqual(['pods', 'hello,main.ts,main.ts'])
})

test('a file that does not parse is named, with the line', async () => {
  await expect(new ModuleLoader().begin()(project({ 'bad.ts': '\nexport const = 1' }))).rejects.toThrow(
    /bad\.ts.*\b2\b/,
  )
})

describe.each([{ once: true }, { once: false }])('with %j', (options) => {
  const load = (files) => new ModuleLoader(options).begin()(project(files))

  test('what a CommonJS file exports is its default, and it may require TypeScript and zod', async () => {
    const loaded = await load({
      'main.js': `module.exports = [require('./word.ts').word, typeof require('zod').z.object]`,
      'word.ts': `export const word: string = 'hello'`,
    })
    expect(loaded.default).toEqual(['hello', 'function'])
  })

  test('two imports at once share a file that both import', async () => {
    const loaded = await load({
      'main.ts': `export default (await Promise.all([import('./a.ts'), import('./b.ts')])).map(({ count }) => count)`,
      'a.ts': `import { seen } from './state.ts'\nexport const count = seen.push('a')`,
      'b.ts': `import { seen } from './state.ts'\nexport const count = seen.push('b')`,
      'state.ts': 'export const seen = []',
    })
    expect(loaded.default.toSorted()).toEqual([1, 2])
  })

  test("a lone file gets the running Evenkeel's package.json", async () => {
    const loaded = await load({ 'main.ts': `export { name } from 'evenkeel/package.json'` })
    expect(loaded.name).toBe('evenkeel')
  })
})

test.each(['js', 'cjs', 'cts'])('the variables of a required .%s file start anew too', async (type) => {
  const main = project({
    'main.cjs': `const { seen } = require('./state.${type}')
      require('./other')
      module.exports = [seen.push('main'), require('evenkeel/package.json').name, require.resolve('./other')]`,
    'other.js': `require('./state.${type}').seen.push('other')`,
    [`state.${type}`]: 'this.seen = []',
  })
  const loader = new ModuleLoader()
  for (const load of [loader.begin(), loader.begin()])
    expect((await load(main)).default).toEqual([2, 'evenkeel', expect.stringMatching(/other.js$/)])
  expect(loader.files).toHaveLength(3)
})
