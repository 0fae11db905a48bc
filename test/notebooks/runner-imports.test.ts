import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { runnerFolder } from '../../src/notebooks/runner/assets.js'

/** An indented import counts too, so a circle cannot hide in a function or under `TYPE_CHECKING`. */
const importsOf = (source: string): string[] =>
  [...source.matchAll(/^[ \t]*(?:from (\w+) import |import (.+))/gm)].flatMap(
    ([, from, list]) => from ?? list.split(',').map((name) => name.trim().split(' ')[0]),
  )

function circleIn(sources: Record<string, string>): string[] | undefined {
  const cleared = new Set<string>()
  function visit(name: string, path: string[]): string[] | undefined {
    if (path.includes(name)) return [...path.slice(path.indexOf(name)), name]
    if (cleared.has(name) || !Object.hasOwn(sources, name)) return undefined
    for (const imported of importsOf(sources[name])) {
      const circle = visit(imported, [...path, name])
      if (circle) return circle
    }
    cleared.add(name)
  }
  return Object.keys(sources)
    .map((name) => visit(name, []))
    .find(Boolean)
}

test("the runner's modules do not import each other in a circle", () => {
  const files = readdirSync(runnerFolder).filter((name) => name.endsWith('.py'))
  const sources = files.map((name) => [name.slice(0, -3), readFileSync(join(runnerFolder, name), 'utf8')])
  expect(files).toContain('__main__.py')
  expect(circleIn(Object.fromEntries(sources))).toBeUndefined()
})

test('a circle is found through every form of import', () => {
  const sources = {
    a: 'import json, b as other',
    b: 'def late():\n    from c import thing',
    c: 'if TYPE_CHECKING:\n    from a import (\n        Thing,\n    )',
  }
  expect(circleIn(sources)).toEqual(['a', 'b', 'c', 'a'])
})
