import { TerminalError } from 'evenkeel'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { FreshImporter } from '../../../src/testing/fresh-import.js'

function project(files) {
  const folder = mkdtempSync(join(tmpdir(), 'fresh-import-'))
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
    const importer = new FreshImporter()
    expect([(await importer.begin()(main)).default, (await importer.begin()(main)).default]).toEqual([2, 2])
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
  const loaded = await new FreshImporter().begin()(main)
  expect(loaded.TerminalError).toBe(TerminalError)
  expect(loaded.z.object).toBe(z.object)
  expect([loaded.Pod.plural, loaded.text]).toEqual(['pods', 'hello,main.ts,main.ts'])
})

test('a file that does not parse is named, with the line', async () => {
  await expect(new FreshImporter().begin()(project({ 'bad.ts': '\nexport const = 1' }))).rejects.toThrow(
    /bad\.ts.*\b2\b/,
  )
})
