import { classifyError } from 'evenkeel'
import { ConfigMap } from 'evenkeel/kinds'
import { ManualClock } from 'evenkeel/observe'
import { describe, expect, test } from 'vitest'
import { scriptedServer } from '../support.js'

type Step = (response, clock: ManualClock) => void

/** A client whose requests get these responses in turn. After the last, it gets none. */
async function scriptedClient(...steps: Step[]) {
  const [clock, asked] = [new ManualClock(), new Array<Record<string, string>>()]
  const server = await scriptedServer(({ url }, response) => {
    asked.push(Object.fromEntries(new URL(url!, 'https://server').searchParams))
    steps.shift()?.(response, clock)
  })
  return { clock, asked, client: server.connect({}, {}, { clock, random: () => 1 }) }
}

const json =
  (body: object, code = 200, headers = {}): Step =>
  (response) =>
    response.writeHead(code, headers).end(JSON.stringify(body))
const status = (code: number) => ({ kind: 'Status', status: 'Failure', code })
const object = (name: string, resourceVersion: string, annotations?: object) => ({
  metadata: { name, resourceVersion, annotations },
})
const page = (name: string, metadata: object) => json({ items: [object(name, '1')], metadata })

describe('a request', () => {
  test('waits as long as a 429 asks, and is sent again', async () => {
    const { client, clock, asked } = await scriptedClient(
      json(status(429), 429, { 'retry-after': '3' }),
      json(object('a', '1')),
    )
    const created = client.create(ConfigMap, { metadata: { name: 'a' } })
    await expect.poll(() => clock.pending('retry')).toEqual([3000])
    await clock.advance('3s')
    expect([(await created).metadata.name, asked.length]).toEqual(['a', 2])
  })

  test.each([
    [503, '1'],
    [429, '30'],
  ])(
    'that writes is not repeated after a %i with Retry-After: %s, which is passed on',
    async (code, seconds) => {
      const { client } = await scriptedClient(json(status(code), code, { 'retry-after': seconds }))
      await expect(client.create(ConfigMap, { metadata: { name: 'a' } })).rejects.toMatchObject({
        code,
        retryAfterMs: Number(seconds) * 1000,
      })
    },
  )

  test('ends at its deadline as Transient, or when its signal aborts', async () => {
    const { client, clock, asked } = await scriptedClient()
    const stop = new AbortController()
    const [late, stopped] = [{ timeout: '5s' }, { signal: stop.signal }].map((options) =>
      client.get(ConfigMap, 'a', options).catch((error) => error),
    )
    await expect.poll(() => asked).toHaveLength(2)
    await clock.advance('5s')
    stop.abort(new Error('stopped'))
    expect([classifyError(await late), (await stopped).message]).toEqual(['Transient', 'stopped'])
  })

  test.each(['', '..', 'a/status', '%2e'])('for the name %o is never sent', async (name) => {
    const { client, asked } = await scriptedClient()
    await expect(client.delete(ConfigMap, name)).rejects.toThrow('is not a valid ConfigMap name')
    expect(asked).toEqual([])
  })
})

describe('a list', () => {
  test('whose snapshot expires between pages is read again in one piece', async () => {
    const { client, asked } = await scriptedClient(
      page('deleted', { continue: 'more' }),
      json(status(410), 410),
      page('kept', {}),
    )
    expect((await client.list(ConfigMap)).map(({ metadata }) => metadata.name)).toEqual(['kept'])
    expect(asked).toEqual([{ limit: '500' }, { limit: '500', continue: 'more' }, {}])
  })
})

describe('a watch', () => {
  const stream =
    (...events: [string, object][]): Step =>
    (response) => {
      // Cut into bytes, as a network may cut it.
      for (const byte of Buffer.from(
        events.map(([type, object]) => `${JSON.stringify({ type, object })}\n`).join(''),
      ))
        response.write(Buffer.of(byte))
      response.end()
    }
  const listEnd = (version: string): [string, object] => [
    'BOOKMARK',
    object('', version, { 'k8s.io/initial-events-end': 'true' }),
  ]
  const serverAt = (resourceVersion: string) => page('any', { resourceVersion })
  const cut: Step = (response) => response.destroy()

  async function eventsFrom(...steps: Step[]) {
    const { client, clock, asked } = await scriptedClient(...steps)
    const events: string[] = []
    void (async () => {
      for await (const event of client.watch(ConfigMap, { timeout: '1h' }))
        events.push([event.type, event.object?.metadata.name].join(' ').trim())
    })()
    await expect.poll(() => (clock.skip('retry'), asked.length), { interval: 5 }).toBe(steps.length + 1)
    const requests = asked.map((query) =>
      query.sendInitialEvents
        ? 'stream'
        : query.watch
          ? `from ${query.resourceVersion}`
          : query.limit === '1'
            ? 'check'
            : query.limit
              ? 'list'
              : 'all',
    )
    return { events: events.join(), requests: requests.join() }
  }

  test('streams its list, and goes on from the last event or bookmark', async () => {
    expect(
      await eventsFrom(
        stream(['ADDED', object('é', '7')], listEnd('9'), ['MODIFIED', object('é', '10')]),
        serverAt('10'),
        stream(['BOOKMARK', object('', '20')]),
        serverAt('100'),
      ),
    ).toEqual({
      events: 'LISTING,LISTED é,SYNCED,MODIFIED é,BOOKMARK',
      requests: 'stream,check,from 10,check,from 20',
    })
  })

  test.each([
    ['is refused', json(status(422), 422)],
    ['fails in the stream', stream(['ERROR', status(500)])],
    ...[403, 404, 405, 501, 502, 504].map((code) => [`gets a ${code}`, json(status(code), code)]),
    ['is not JSON', (response) => response.end('<html>\n')],
    ['loses its connection', cut],
    ['is cut short', stream()],
    ['is ignored', stream(['BOOKMARK', object('', '3')])],
  ])('lists in pages when streaming %s', async (_, first) => {
    expect(
      await eventsFrom(
        first,
        page('a', { resourceVersion: '5', continue: 'more' }),
        page('b', { resourceVersion: '5' }),
      ),
    ).toEqual({
      events: 'LISTING,LISTING,LISTED a,LISTED b,SYNCED',
      requests: 'stream,list,list,from 5',
    })
  })

  test('streams again after a 429, and when the pages fail too', async () => {
    expect(await eventsFrom(json(status(429), 429), cut, cut)).toEqual({
      events: 'LISTING,ERROR,LISTING,LISTING,ERROR,LISTING',
      requests: 'stream,stream,list,stream',
    })
  })

  test('starts again when its version, or a page, has expired', async () => {
    expect(
      await eventsFrom(
        stream(listEnd('9'), ['ERROR', status(410)]),
        stream(),
        page('a', { continue: 'more' }),
        json(status(410), 410),
        page('b', { resourceVersion: '30' }),
      ),
    ).toEqual({
      events: 'LISTING,SYNCED,LISTING,LISTING,LISTED a,LISTING,LISTED b,SYNCED',
      requests: 'stream,stream,list,list,all,from 30',
    })
  })

  test.each([
    ['is behind the watch', [serverAt('99')], 'check,stream'],
    ['has been away', [cut], 'check,stream'],
    ['is behind a gateway that could not reach it', [json(status(502), 502)], 'check,stream'],
    ['refuses the watch', [serverAt('100'), json(status(405), 405)], 'check,from 100,stream'],
    ['is only busy', [json(status(429), 429), serverAt('100')], 'check,check,from 100'],
  ])('decides whether to list again when the server %s', async (_, steps, requests) => {
    expect((await eventsFrom(stream(listEnd('100')), ...steps)).requests).toBe(`stream,${requests}`)
  })

  test('lists again some minutes after a break, but never because it has run its course', async () => {
    const late =
      (step: Step): Step =>
      (response, clock) =>
        void clock.advance('5m').then(() => step(response, clock))
    const { requests } = await eventsFrom(
      late(stream(listEnd('9'))),
      serverAt('9'),
      late(stream()),
      serverAt('9'),
      cut,
      serverAt('9'),
      late(stream()),
    )
    expect(requests).toBe('stream,check,from 9,check,from 9,check,from 9,stream')
  })
})
