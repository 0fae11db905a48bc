import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { ManualClock } from '../../src/observe/index.js'
import { Service } from '../../src/runtime/features/outside/service.js'
import { Metrics } from '../../src/runtime/telemetry/metrics.js'
import { systemClock } from '../../src/observe/clock.js'
import { WebhookServer } from '../../src/runtime/webhooks/server.js'
import { cli, inRepo } from './support.js'

const page = readFileSync(inRepo('docs/reference.md'), 'utf8')
const namedIn = (text: string, pattern: RegExp) => [...new Set(text.match(pattern))].sort()

/** Each command that does something, such as `notebook validate`, and its flags, as the help lists them. */
async function commandsUnder(...words: string[]): Promise<[string, string[]][]> {
  const { stdout } = await cli([...words, '--help'])
  const subcommands = namedIn(stdout.split('\nCommands:\n')[1] ?? '', /(?<=^ {2})(?!help\b)[a-z-]+/gm)
  if (subcommands.length === 0)
    return [[words.join(' '), namedIn(stdout, /(?<=^ {2}(-\w, )?)--(?!help\b)[a-z-]+/gm)]]
  return (await Promise.all(subcommands.map((name) => commandsUnder(...words, name)))).flat()
}

test('the reference names exactly the commands that exist, and the flags of each', async () => {
  const sections = page.split(/^#{2,3} /m)
  const flagsOf = (command: string) => {
    const section = sections.find((text) => text.startsWith(`\`${command}\``)) ?? ''
    const firstCells = section.match(/^\|[^|]*/gm) ?? []
    return namedIn(firstCells.join(), /(?<=`)--[a-z-]+/g)
  }
  const documented = namedIn(page, /(?<=^\| `evenkeel )[a-z]+( [a-z][a-z-]*)?/gm)
  expect(documented).toContain('run')
  expect(Object.fromEntries(documented.map((command) => [command, flagsOf(command)]))).toEqual(
    Object.fromEntries(await commandsUnder()),
  )
})

test('the reference names exactly the metrics that exist', () => {
  const { registry } = new Metrics(new ManualClock())
  new WebhookServer(new Map(), registry, systemClock)
  const outside = new Service({ config: { name: 'any' }, observer: { registry } }, { name: 'disk' })
  outside.count('calls', { call: 'read', result: 'success' })
  outside.becameReady(0)
  const metrics = registry.getMetricsAsArray().map(({ name }) => name)
  expect(namedIn(page, /(?<=`)[a-z]+(_[a-z]+)+(?=`)/g)).toEqual(metrics.sort())
})
