import { expect, test } from 'vitest'
import { cli } from './support.js'

const check = (module, ...flags) =>
  cli(['check', module, '--apply', 'examples/greeting/greetings.yaml', '--server', 'memory', ...flags], {
    PATH: '',
    XDG_CACHE_HOME: '/nonexistent',
  })

test('threads find what one thread finds, with no program on the PATH', async () => {
  const search = async (threads) => {
    const flags = [
      '--fault',
      'unavailable',
      '--fault',
      'restart',
      '--schedules',
      '500',
      '--concurrency',
      threads,
    ]
    const { code, stdout } = await check('test/testing/check/fixtures/impatient.ts', ...flags)
    return { code, report: stdout.replace(/ in \S+: /, ': ') }
  }
  const alone = await search('1')
  expect(alone).toEqual({ code: 1, report: expect.stringContaining('ConfigMap w is missing') })
  expect(await search('2')).toEqual(alone)
})
