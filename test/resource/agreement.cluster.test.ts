// Whatever zod accepts, the API server must store. Each schema is a list's item, so one request tries many values.
import { createClient, defineResource } from 'evenkeel'
import { installCrds } from 'evenkeel/testing'
import fc from 'fast-check'
import { afterAll, expect, inject, test } from 'vitest'
import { z } from 'zod'

const kubeconfig = inject('kubeconfig')
const client = createClient({ kubeconfig })
afterAll(() => client.close())

const sample = <T>(arbitrary: fc.Arbitrary<T>, numRuns: number) => fc.sample(arbitrary, { seed: 1, numRuns })

/** Checks that the server stores each value that zod accepts, and that zod then reads the same from it. */
async function expectAgreement(
  kind: string,
  schemas: [name: string, z.ZodType][],
  values: unknown[],
  most: number,
) {
  const fields = schemas.map(([name, schema], index) => {
    const item = z.object({ v: schema })
    // Early versions of zod overlook a missing field that may hold anything, although its type requires it.
    const accepted = values
      .filter((v) => v !== undefined || schema._zod.optin)
      .map((v) => (v === undefined ? {} : { v }))
      .filter((each) => item.safeParse(each).success)
    const step = Math.ceil(accepted.length / most)
    return { name, key: `f${index}`, list: z.array(item), items: accepted.filter((_, at) => at % step === 0) }
  })
  const spec = z.object(Object.fromEntries(fields.map(({ key, list }) => [key, list])))
  const Kind = defineResource({ group: 'agreement.example.com', version: 'v1', kind, scope: 'Cluster', spec })
  await installCrds({ kubeconfig }, [Kind])

  const given = Object.fromEntries(fields.map(({ key, items }) => [key, items]))
  const stored = await client
    .create(Kind, { metadata: { name: 'a' }, spec: given }, { dryRun: true })
    .catch((error) => {
      const named = (_: string, index: number, at: number) =>
        `\n${fields[index].name} with ${JSON.stringify(fields[index].items[at])}`
      throw new Error(error.message.replace(/spec\.f(\d+)\[(\d+)\][^:\s]*(?=:)/g, named))
    })
  for (const { name, key, list, items } of fields)
    expect(list.parse(stored.spec[key]), name).toEqual(list.parse(items))
  return fields.filter(({ items }) => items.length === 0).map(({ name }) => name)
}

const characters = [...'abkKAz019_-.:[]{}^$\\ \t\n\r\v\u00a0\u2028\ufeffé\u212aſ😀']
const texts = sample(fc.string({ unit: fc.constantFrom(...characters), maxLength: 4 }), 400)

test('strings, numbers, defaults, nulls and unions', async () => {
  const tagged = (type: string, shape = {}) => z.object({ type: z.literal(type), ...shape })
  const makers = [
    ...[() => z.hostname(), () => z.url(), () => z.httpUrl(), () => z.url().max(19), () => z.email()],
    ...[() => z.email({ pattern: z.regexes.unicodeEmail }), () => z.email({ pattern: z.regexes.html5Email })],
    ...[() => z.uuid(), () => z.guid(), () => z.ipv4(), () => z.ipv6(), () => z.cidrv4(), () => z.cidrv6()],
    ...[() => z.base64(), () => z.base64url(), () => z.hex(), () => z.emoji(), () => z.e164(), () => z.mac()],
    ...[
      () => z.iso.date(),
      () => z.iso.time(),
      () => z.iso.duration(),
      // They also take a time without seconds, which later ones refuse as the server does.
      () => z.iso.datetime({ offset: true }).regex(/:\d\d:/),
    ],
    ...[() => z.iso.datetime({ local: true }), () => z.iso.datetime({ precision: -1 })],
    () => z.stringFormat('date', /^\d$/),
    () => z.templateLiteral([z.string().min(2), z.int()]),
    ...[() => z.string().min(2), () => z.string().length(1), () => z.string().max(Infinity)],
    ...[
      () => z.string().trim().max(1),
      () =>
        z
          .string()
          .toLowerCase()
          .regex(/^[a-z]+$/),
    ],
    ...[() => z.string().includes('a', { position: 1 }), () => z.string().startsWith('[').endsWith('\n')],
    ...[() => z.string().regex(/^[a-z]{1,2048}$/), () => z.string().regex(/^(a{1,40}){1,40}$/)],
    ...[() => z.float64(), () => z.float32(), () => z.int32(), () => z.uint32(), () => z.number().max(1e19)],
    ...[() => z.number().multipleOf(0.01), () => z.int().multipleOf(3), () => z.number().gt(-0.5).lt(1.5)],
    ...[
      () => z.int().min(0.5).max(9.5),
      () => z.number().overwrite(Math.abs).min(1),
      () => z.literal([1e21, 1]),
    ],
    ...[() => z.coerce.number().min(1), () => z.coerce.string(), () => z.coerce.boolean()],
    ...[() => z.url().default(''), () => z.string().min(1).default(''), () => z.int().positive().default(0)],
    () => z.string().trim().length(1).prefault(' a '),
    () => z.string().refine(Boolean).default(''),
    () => z.object({ b: z.int() }).prefault({ b: 1, stray: 1 }),
    ...[
      () => z.unknown(),
      () => z.array(z.any()),
      () => z.enum(['a', '[']).nullable(),
      () => z.literal([1, null]),
    ],
    () =>
      z
        .array(z.int())
        .overwrite((list) => list.slice(0, 1))
        .max(1),
    ...(z.looseRecord ? [() => z.looseRecord(z.string().startsWith('t'), z.string())] : []),
    () => z.record(z.string(), z.int().nullable()),
    () => z.union([z.int(), z.string().nullable()]),
    () => z.union([z.literal('a').nullable(), z.literal('b')]),
    () => z.union([z.coerce.number(), z.boolean()]),
    () =>
      z.union(
        [tagged('x', { a: z.int().nullable() }), tagged('y', { a: z.int() })].map((each) => each.strict()),
      ),
    () => z.union([tagged('x').loose(), tagged('y', { a: z.string() }).strict()]),
  ]
  const values = [
    ...[undefined, null, true, [], [1, 2], [null], { a: null }, { type: 'x', a: null }, { type: 'x', a: 1 }],
    ...[0, 1, -1, 3, 9, 0.07, 19.99, -0.25, 2 ** 31, Number.MAX_SAFE_INTEGER, 1e21, 1e300],
    ...[
      'a',
      'A',
      '7',
      ' a ',
      '😀',
      '😀1',
      '[\n',
      '\na',
      'YQ==',
      'my-service',
      'db.my-namespace',
      'a.b.',
      '+4930123456',
    ],
    ...[
      'https://example.com#top',
      ' https://example.com ',
      'https://example.com/%',
      'mailto:a',
      'http://a.com/b c',
    ],
    ...[
      "o'x@example.com",
      'é(@b',
      'a..b@c',
      '10.0.0.1',
      '10.0.0.0/8',
      '::ffff:1.2.3.4',
      '::ffff:1.2.3.4/96',
      '::',
    ],
    ...['00:1a:2b:3c:4d:5e', '00000000-0000-0000-0000-000000000000', '0000-02-29', '12:30', 'P1W', 'PT0,5S'],
    ...['2026-01-02T03:04Z', '2026-01-02T03:04:05', '2026-01-02T03:04:05.0123456789012+23:59'],
    ...texts.slice(0, 60),
    ...sample(fc.oneof(fc.integer(), fc.double({ noNaN: true, min: 1e-9, max: 1e9 })), 30),
  ]
  const schemas = makers.map((make): [string, z.ZodType] => [
    String(make).replace(/__vite\w+\./g, ''),
    make(),
  ])
  expect(
    await expectAgreement('Scalars', schemas, values, values.length),
    'schemas that no value fits',
  ).toEqual([])
})

test('regular expressions', async () => {
  const atom = fc.constantFrom(
    ...String.raw`a k A é 😀 . . \d \w \W \s \S \n \v \0 \cI \x41 \u00a0 \A \z \- { ] [a-k] [^k] [^\s] [^\S] [\s\S] [\W] [^\W] [^] [] [\w-.] [[:a:]] [\b] [\u0000-\uffff] \p{L} \1`.split(
      ' ',
    ),
  )
  const count = fc.constantFrom(
    '',
    '',
    '',
    '',
    '*',
    '+',
    '?',
    '{2}',
    '{01}',
    '{,2}',
    '{0,40}',
    '{1,1001}',
    '+?',
  )
  const { branches } = fc.letrec<Record<string, string>>((tie) => ({
    group: fc
      .tuple(fc.constantFrom('(', '(?:', '(?<n>', '(?=', '(?<!'), tie('branches'))
      .map(([open, inner]) => `${open}${inner})`),
    term: fc.oneof(
      { maxDepth: 2 },
      { weight: 6, arbitrary: fc.tuple(atom, count).map((parts) => parts.join('')) },
      { weight: 1, arbitrary: fc.constantFrom('^', '$', '\\b', '\\B') },
      { weight: 2, arbitrary: fc.tuple(tie('group'), count).map((parts) => parts.join('')) },
    ),
    branches: fc
      .array(fc.array(tie('term'), { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 2 })
      .map((each) => each.map((terms) => terms.join('')).join('|')),
  }))
  const flags = fc.constantFrom('', '', '', 'i', 's', 'm', 'u', 'iu', 'g', 'v')
  const schemas = sample(fc.tuple(branches, flags), 300).flatMap(([source, flags]): [string, z.ZodType][] => {
    try {
      const regex = new RegExp(`^(?:${source})$`, flags)
      return [[String(regex), z.string().regex(regex)]]
    } catch {
      return []
    }
  })
  const untried = await expectAgreement('Patterns', schemas, [...new Set([...characters, ...texts])], 30)
  expect(schemas.length - untried.length).toBeGreaterThan(150)
})

test('a status is stored as zod gives it', async () => {
  const status = z.object({
    trimmed: z.string().min(1).trim(),
    nested: z.object({ note: z.string().min(1).default('') }),
  })
  const Kind = defineResource({
    group: 'agreement.example.com',
    version: 'v1',
    kind: 'Outputs',
    scope: 'Cluster',
    status,
  })
  await installCrds({ kubeconfig }, [Kind])
  const metadata = { name: 'a' }
  await client.apply(Kind, { metadata })
  const written = status.parse({ trimmed: ' ', nested: {} })
  const stored = await client.apply(Kind, { metadata, status: written }, { subresource: 'status' })
  expect(stored.status).toMatchObject({ trimmed: '', nested: { note: '' } })
})
