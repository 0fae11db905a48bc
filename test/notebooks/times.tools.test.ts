import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { lacks } from '../support/requires.js'
import { code, notebook, stream } from './support/documents.js'
import { env, folder, run, save } from './support/local.js'
import { differing, expectMatches } from './support/matches.js'
import { whyNoPython } from './support/python.js'

/** What a golden copy of long ago holds, and the Python that gives the same for this run. */
const readFromTheClock = [
  ['2021-06-05 04:03:02.123456', 'now()'],
  ['2021-06-05T04:03:02+02:00', 'now(timezone(timedelta(hours=-7))).isoformat()'],
  ['2021-06-05T04:03:02Z', 'time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())'],
  ['2021-06-05 04:03:02', 'time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime())'],
  ['2021-06-05 04:03:02,150 INFO', 'f"{now():%Y-%m-%d %H:%M:%S},990 INFO"'],
  ['2021-06-05', 'now().date()'],
  ['05/06/2021 04:03', 'f"{now():%d/%m/%Y %H:%M}"'],
  ['06/05/21 04:03:02 AM', 'f"{now():%m/%d/%y %I:%M:%S %p}"'],
  ['Sat Jun  5 04:03:02 2021', 'time.ctime()'],
  ['Sat Jun  5 04:03:02 CEST 2021', 'time.strftime("%a %b %e %H:%M:%S %Z %Y")'],
  ['Date: Sat, 05 Jun 2021   AIC: 3.5', 'f"Date: {now():%a, %d %b %Y}   AIC: 3.5"'],
  ['June 5, 2021', 'f"{now():%B %d, %Y}"'],
  ['[04:03:02] go', 'f"[{now():%H:%M:%S}] go"'],
  ['logs/fit_20210605-040302', 'f"logs/fit_{now():%Y%m%d-%H%M%S}"'],
  ['datetime.datetime(2021, 6, 5, 4, 3, 2, 17)', 'repr(now())'],
  ['datetime.date(2021, 6, 5)', 'repr(now().date())'],
  ['1620000000.5 1620000000123 1620000000123456789', 'time.time(), time.time_ns() // 10**6, time.time_ns()'],
  ['done in 12.5 seconds', 'f"done in {spent().total_seconds()} seconds"'],
  ['done in 1.2s', 'f"done in {spent().total_seconds() * 1000:.0f}ms"'],
  ['done in 0m 41s', 'f"done in 0m {spent().seconds}s"'],
  ['Elapsed time: 3.25', 'f"Elapsed time: {spent().total_seconds()}"'],
  ['0:00:07.250000', 'spent()'],
  ['datetime.timedelta(seconds=2, microseconds=5)', 'repr(spent())'],
]

describe.skipIf(lacks(whyNoPython()))('times', () => {
  const start = `import time; from datetime import datetime, timedelta, timezone
now = datetime.now; began = now(); spent = lambda: now() - began`
  const cells = [
    code(start, { outputs: [] }),
    ...readFromTheClock.map(([was, now]) => code(`print(${now})`, { outputs: [stream(`${was}\n`)] })),
  ]

  test.each(['UTC', 'NPT-5:45'])(
    'a moment or a duration of this run is noise, in the zone %s',
    async (TZ) => {
      const report = await run(cells, { golden: save(notebook(cells)), env: { ...env, TZ } })
      expect(report.comparisonResult.diffs.map(({ diff }) => diff)).toEqual([])
      expect(report.outcome).toBe('passed')
    },
  )

  test('each of them is data if times are to be compared', async () => {
    const report = await run(cells, {
      golden: save(notebook(cells)),
      comparison: { ignoreTimestamps: false },
    })
    expect(report.comparisonResult.mismatchedCells).toBe(readFromTheClock.length)
  })

  test('any other time is data', () =>
    expectMatches([
      ['another zone', '2015-07-08 09:10:11+00:00', '2015-07-08 09:10:11+02:00', false],
      ['day and month', '08/07/2015 09:10:11', '07/08/2015 09:10:11', false],
      ['a date to come', '2091-01-01', '2092-01-01', false],
      ['no real date', '2015-13-45 25:61:00', '2015-13-46 25:61:00', false],
      ['a repr', 'datetime.date(2015, 7, 8)', 'datetime.date(2015, 7, 9)', false],
      ['a label is no proof', "{'created_at': 1420000000}", "{'created_at': 1430000000}", false],
      ['nor are decimals', '1420000000.123', '1420000090.456', false],
      ['longer than the run', 'took 2 hours', 'took 3 hours', false],
      ['in seconds', 'lap 3601.5s', 'lap 3602.5s', false],
      ['as a clock', '27:15:00', '28:15:00', false],
      ['after a label', 'Duration: 5400', 'Duration: 7200', false],
      ['a long one that has become zero', 'flight 86400 s', 'flight 0 s', false],
      ['another label', 'elapsed 0.0001', 'runtime 0.0002', false],
      ['another unit', 'Duration: 1 day', 'Duration: 0 day', false],
      ['a count beside a duration', '7 rows in 1 us', '8 rows in 2 us', false],
    ]))

  test('an hour ago is not this run', async () => {
    const earlier = [
      code('import time; print(time.ctime(time.time() - 3600))', {
        outputs: [stream('Sat Jun  5 04:03:02 2021')],
      }),
    ]
    expect(differing(await run(earlier, { golden: save(notebook(earlier)) }))).toEqual([0])
  })

  test("the figures of tqdm and IPython's timers are noise, and what stands beside them is not", () => {
    const loops = (time, count) => `${time} ± 1 ns per loop (mean ± std. dev. of 7 runs, ${count} each)\n`
    const slowest = 'The slowest run took 5.12 times longer than the fastest. This could mean caching.\n'
    const bar = (blocks, rest) => `100%|${'█'.repeat(blocks)}| 9/9 [${rest}]`
    return expectMatches([
      ['%timeit', slowest + loops('9 ns', '10 loops'), loops('1min 2s', '1 loop'), true],
      [
        'a postfix',
        bar(9, '00:01<00:00, 8.1it/s, loss=0.2'),
        bar(7, '10:01<00:00, 66.0s/it, loss=0.2'),
        true,
      ],
      [
        'its value',
        bar(9, '00:01<00:00, 8.1it/s, loss=0.2'),
        bar(9, '00:01<00:00, 8.1it/s, loss=0.3'),
        false,
      ],
      ['no total', '40it [00:03, 12.5it/s]', '40it [00:00, ?it/s]', true],
      ['its count', '40it [00:03, 12.5it/s]', '41it [00:03, 12.5it/s]', false],
      ['bytes', '1.2MB [00:03, 410kB/s]', '1.2MB [00:00, 9.1MB/s]', true],
    ])
  })

  test('real timers, temporary files and sets match their own run', async () => {
    const cells = [
      'import tempfile, uuid, unittest.mock\n%timeit -n 3 -r 2 sum(range(99))',
      '%time x = 1',
      'tempfile.TemporaryDirectory(), uuid.uuid4(), uuid.uuid1(), uuid.uuid4().hex, unittest.mock.Mock()',
      'print(set("abcdefghij"))',
    ]
    const golden = join(folder, 'timers.ipynb')
    await run(cells, { golden, updateGolden: true })
    expect((await run(cells, { golden })).comparisonResult).toMatchObject({ diffs: [], matchedCells: 4 })
  })
})
