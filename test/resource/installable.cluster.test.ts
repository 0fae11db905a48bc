// The API server is the judge of which definitions defineResource must refuse.
import { createClient, crdOf, defineResource, freeForm } from 'evenkeel'
import { CustomResourceDefinition } from 'evenkeel/kinds'
import { createLogger } from 'evenkeel/observe'
import { quantity } from 'evenkeel/schemas'
import { installCrds } from 'evenkeel/testing'
import fc from 'fast-check'
import { afterAll, expect, inject, test as anyVersion, vi } from 'vitest'
import { z } from 'zod'
import { makeInstallable } from '../../src/resource/installable.js'

vi.mock('../../src/resource/installable.js', { spy: true })

// Kubernetes 1.30 has fewer functions, no selectable fields, and higher estimates of a rule's cost.
const test = anyVersion.skipIf(process.env.EVENKEEL_KUBERNETES_VERSION?.startsWith('1.30'))
const kubeconfig = inject('kubeconfig')
const client = createClient({ kubeconfig, log: createLogger({ level: 'silent' }) })
afterAll(() => client.close())
vi.spyOn(process, 'emitWarning').mockImplementation(() => {})

const identity = { group: 'installable.example.com', version: 'v1', kind: 'Trial' }
const sample = <T>(arbitrary: fc.Arbitrary<T>, numRuns: number) => fc.sample(arbitrary, { seed: 1, numRuns })
const ruled = (schema, rule, more = {}) => schema.meta({ rules: [{ rule, ...more }] })

/** Why the server would not install it, if it would not. */
const objection = (crd) =>
  client.apply(CustomResourceDefinition, crd, { dryRun: true }).then(
    () => undefined,
    (error) => error.message,
  )

function define(options) {
  try {
    return { crd: crdOf(defineResource({ ...identity, ...options })) }
  } catch (error) {
    if (error.name !== 'UsageError') throw error
    return { refusal: error.message }
  }
}

/** Whether a definition is refused, and where the server thinks otherwise. */
async function verdictOn(options) {
  const { crd, refusal } = define(options)
  if (crd) return { refused: false, problem: await objection(crd) }
  if (!/^Trial\.(spec|status)\S*: .+\. .+/s.test(refusal)) return { refused: true, problem: refusal }
  let unchecked
  vi.mocked(makeInstallable).withImplementation(
    () => {},
    () => void (unchecked = define(options).crd),
  )
  return { refused: true, problem: unchecked && !(await objection(unchecked)) ? refusal : undefined }
}

function expectAgreement(verdicts, leastOfEach: number) {
  expect(verdicts.filter(({ problem }) => problem)).toEqual([])
  for (const refused of [true, false])
    expect(verdicts.filter((each) => each.refused === refused).length).toBeGreaterThan(leastOfEach)
}

const fields = (most?: number) => {
  const bounded = (schema) => (most ? schema.max(most) : schema)
  const text = bounded(z.string())
  return {
    ...{ n: z.int(), x: z.number(), on: z.boolean(), s: text, 'max-age': z.int(), namespace: text },
    ...{ at: z.iso.datetime(), tier: z.enum(['gold', 'iron']), host: z.hostname(), size: quantity },
    ...{ list: bounded(z.array(text)), numbers: bounded(z.array(z.int())), anything: z.unknown() },
    map: z.record(z.string(), text).meta({ maxProperties: most }),
    rows: bounded(z.array(z.object({ name: text, n: z.int() }))),
  }
}

// A capital letter stands for an expression: Boolean, Text, Number or List. A few of the forms are wrong on purpose.
const forms = {
  B: String.raw`self.on; has(self.s); !(B); B && B; (B || B); (B ? B : B); T == T; T != T; T < T; N <= N; N == N; self.x > N; T in L; T in self.map
    T.startsWith(T); T.contains(T); T.matches('^[a-z]+\\.$'); T.matches(T); L == L; L.all(v, v != T); L.exists(v, v.endsWith('a') && B)
    L.all(a, L.exists_one(b, a == b)); self.rows.all(r, r.name != T && r.n > N); self.map.all(k, self.map[k] != T); self.map.all(k, v, k != v)
    self.rows.filter(r, r.n > 0).all(r, r.name == T); self == oldSelf; self.rows == oldSelf.rows; L.isSorted(); sets.contains(L, L); isURL(T); isIP(T)
    quantity(T).isLessThan(quantity('1Gi')); self.at < timestamp('2030-01-01T00:00:00Z') + duration('1h'); self.size == N; type(self.size) == string
    self.?s.hasValue(); !format.dns1123Label().validate(T).hasValue(); cidr('10.0.0.0/8').containsIP(T); L.all(i, v, i < N)
    N == T; self.x == N; self.s == null; self.anything == 1; self.nothing; T.matches('\.'); T.isEmpty(); self.n = 1; self.at > T`,
  T: `self.s; oldSelf.s; self.tier; self.host; self.__namespace__; self.namespace; 'a'; r"\\d"; self.list[0]; self.map['k']; self.map.k; self.rows[N].name
    (T + T); T.lowerAscii(); T.split('/')[0]; L.join(','); (B ? T : T); string(N); self.?s.orValue(''); '%d of %s'.format([N, T]); T.find('[0-9]+')`,
  N: `self.n; self.max__dash__age; 3; -1; size(L); T.size(); (N + N); N % 2; self.numbers.sum(); L.indexOf(T); int(self.x); size(self.map)`,
  L: `self.list; oldSelf.list; ['a', T]; T.split(','); self.rows.map(r, r.name); L.filter(v, B); (L + L); self.map.map(k, k)`,
}
const expression = (type: string, depth: number): fc.Arbitrary<string> =>
  fc
    .constantFrom(
      ...forms[type]
        .split(/; |\n +/)
        .filter((form) => depth > 0 || !/\b[BTNL]\b/.test(form.replace(/'.*?'/g, ''))),
    )
    .chain((form) =>
      fc.tuple(
        ...form
          .split(/\b([BTNL])\b/)
          .map((part, at) => (at % 2 ? expression(part, depth - 1) : fc.constant(part))),
      ),
    )
    .map((parts) => parts.join(''))

test('a rule is refused exactly if the server would refuse it', async () => {
  const places = {
    spec: (object) => object,
    'short list': (object) => z.object({ items: z.array(object).max(50) }),
    record: (object) => z.object({ items: z.record(z.string(), object) }),
  }
  const cases = fc.tuple(
    expression('B', 2),
    fc.constantFrom(...Object.keys(places)),
    fc.constantFrom(undefined, 30, 1000),
  )
  const verdicts = []
  for (const [rule, place, most] of sample(fc.noBias(cases), 250)) {
    const spec = places[place](ruled(z.object(fields(most)), rule))
    verdicts.push({ rule, place, most, ...(await verdictOn({ spec })) })
  }
  expectAgreement(verdicts, 60)
})

test('every generated definition is installed, or refused with its field', async () => {
  const leaves = [
    ...[
      `z.string()`,
      `z.string().max(63)`,
      `z.string().trim().max(2)`,
      `z.hostname()`,
      `z.uuid()`,
      `z.url()`,
      `z.iso.date()`,
    ],
    ...[
      `z.int()`,
      `z.int().min(1)`,
      `z.number()`,
      `z.coerce.number()`,
      `z.boolean()`,
      `z.enum(['a', 'b'])`,
      `z.literal([1, 2])`,
    ],
    ...[`z.unknown()`, `freeForm()`, `quantity`, `z.object({})`],
  ]
  const rules = [
    ...[
      'self == oldSelf',
      'self == oldSelf',
      'size(self) > 0',
      'size(self) < 3',
      'self > 0',
      "self.matches('^a')",
      "self != 'a'",
    ],
    ...[
      'has(self.a)',
      'self.a == self.b',
      '!has(self.a) || self.a != oldSelf.a',
      'self.all(x, self.exists_one(y, x == y))',
    ],
  ].map((rule) => ({ rule }))
  const hints = [
    ...[...rules, ...rules].map((rule) => ({ rules: [rule] })),
    ...[
      { rule: 'oldSelf.hasValue()', optionalOldSelf: true },
      { rule: 'true', optionalOldSelf: false },
      { rule: 'true', fieldPath: '.a', reason: 'FieldValueRequired' },
      { rule: 'true ||\nfalse' },
      { rule: 'true', messageExpression: "'not ' + self" },
    ].map((rule) => ({ rules: [rule] })),
    ...[{ listMapKeys: ['a'] }, { listMapKeys: ['a', 'b'] }, { maxProperties: 1 }, { maxLength: 9 }],
    ...['set', 'map', 'atomic'].map((type) => ({ 'x-kubernetes-list-type': type })),
    ...['map-type', 'preserve-unknown-fields', 'embedded-resource', 'int-or-string'].map((key) => ({
      [`x-kubernetes-${key}`]: key === 'map-type' ? 'atomic' : true,
    })),
  ].map((hint) => `.meta(${JSON.stringify(hint)})`)
  const values = [
    `''`,
    `'a'`,
    `' ab '`,
    `'1'`,
    0,
    1,
    true,
    null,
    '[]',
    `['a', 'a']`,
    '[{ a: 1 }]',
    '{}',
    '{ a: 1, b: 2 }',
    `{ a: 'a' }`,
  ]
  const suffix = fc.oneof(
    { weight: 4, arbitrary: fc.constant('') },
    { weight: 2, arbitrary: fc.constantFrom('.optional()', '.nullable()') },
    {
      weight: 2,
      arbitrary: fc
        .tuple(fc.constantFrom('default', 'prefault'), fc.constantFrom(...values))
        .map(([how, value]) => `.${how}(${value})`),
    },
    { weight: 1, arbitrary: fc.constantFrom(...hints) },
  )
  const shapes = [
    ...['z.array(A)', 'z.array(A).max(100)', 'z.record(z.string(), A)', 'z.union([A, B])'],
    ...['z.object({ a: A, b: B })', 'z.looseObject({ a: A })', 'z.array(z.object({ a: A, b: B }))'],
    `z.discriminatedUnion('b', [z.object({ a: A, b: z.literal('x') }), z.object({ c: B, b: z.literal('y') })])`,
  ]
  const filled = (shape: fc.Arbitrary<string>, depth: number) =>
    fc
      .tuple(shape, schema(depth), schema(depth))
      .map(([text, a, b]) => text.replace(/\b[AB]\b/g, (letter) => (letter === 'A' ? a : b)))
  const schema = (depth: number): fc.Arbitrary<string> => {
    const leaf = fc.constantFrom(...leaves)
    const base = depth > 0 ? fc.oneof(leaf, filled(fc.constantFrom(...shapes), depth - 1)) : leaf
    return fc.tuple(base, suffix, suffix).map((parts) => parts.join(''))
  }
  const definitions = fc
    .tuple(
      fc.constantFrom('spec', 'spec', 'status'),
      filled(fc.constant('z.object({ a: A, b: B })'), 2),
      fc.oneof(fc.constant(''), fc.constant(''), fc.constantFrom(...hints)),
    )
    .map(([part, object, hint]) => `{ ${part}: ${object}${hint} }`)

  const verdicts = []
  for (const text of sample(fc.noBias(definitions), 600)) {
    const options = new Function('z', 'freeForm', 'quantity', `return ${text}`)(z, freeForm, quantity)
    verdicts.push({ text, ...(await verdictOn(options)) })
  }
  expectAgreement(verdicts, 100)
})

const fixed = (schema) => ruled(schema, 'self == oldSelf')
const spec = (field) => ({ spec: z.object({ field }) })

test.for([
  ['a rule on the values of an open record', spec(z.record(z.string(), fixed(z.string().max(500))))],
  [
    'a pattern for each of some host names',
    spec(z.array(ruled(z.hostname(), "self.matches('^[a-z.]+$')")).max(200)),
  ],
  [
    'a rule on each of some choices or null',
    spec(z.array(ruled(z.enum(['a', 'b']).nullable(), "self.contains('a')"))),
  ],
  ['a rule on each of some quantities', spec(z.record(z.string(), fixed(quantity.meta({ maxLength: 20 }))))],
  [
    'a rule that needs an inner default',
    spec(ruled(z.object({ n: z.int().default(1) }), 'self.n > 0').prefault({})),
  ],
  ["a group of Kubernetes' own", { group: 'trial.k8s.io' }],
  ['an empty warning', { versions: { v2: { deprecated: '' } } }],
])('%s is installed', async ([, options]) => {
  const { crd, refusal } = define(options)
  expect(refusal ?? (await objection(crd))).toBeUndefined()
})

test.for([
  "self.map.transformMap(k, v, v == 'a')['k']",
  "self.map.transformMapEntry(k, v, {v: true})['a']",
  "self.list.transformMap(i, v, [v == 'a'])[0][0]",
  '(self.on ? optional.none() : optional.of(true)).orValue(false)',
  '([] + [true])[0]',
  '[[], [true]][1][0]',
  '[].sum() == self.n',
  '.self.n > [,].size()',
  "'%s %s'.format([[1, 'a'], {'a': 1, 'b': 'c'}]) != ''",
  'format.uuid() == format.uri()',
  'self.list.all(ip, ip.isCanonical(ip))',
  String.raw`self.s.matches(r'[[:alpha:](?=][]a(?!]\Q(?=\E') || self.s == '\U0010FFFF'`,
  "google.protobuf.Duration{seconds: 1} < duration('2s')",
])('the rule %s is installed', async (rule) => {
  expect(await verdictOn({ spec: ruled(z.object(fields(30)), rule) })).toEqual({ refused: false })
})

test('a key in backticks is read, as by newer servers, and a field in them is not', () => {
  const refusalOf = (rule) => define({ spec: ruled(z.object(fields(30)), rule) }).refusal
  expect(refusalOf('has(self.map.`a-b`)')).toBeUndefined()
  expect(refusalOf('self.`max-age` > 0')).toContain('__dash__')
})

const name = z.string().max(60)
const embedded = z
  .object({
    ...{ apiVersion: name, kind: name },
    metadata: z.object({ name, generateName: name, labels: z.record(z.string(), name) }),
  })
  .meta({ 'x-kubernetes-embedded-resource': true })
const letters = z.array(name).max(9).meta({ 'x-kubernetes-list-type': 'set' })

test.for([
  ['the labels of an embedded resource', ruled(embedded, "'app' in self.metadata.labels")],
  ['a table in a rule on long text', ruled(z.string(), "{'a': 'bc'}[self].contains(['b'][0])")],
  ['a set in another order than its default', ruled(letters, "self == ['b', 'a']").default(['a', 'b'])],
  [
    'a default with one time in two zones',
    ruled(z.array(z.iso.datetime({ offset: true })), 'self[0] == self[1]').default([
      '2030-01-01T00:00:00Z',
      '2030-01-01T01:00:00+01:00',
    ]),
  ],
])('%s is installed, with no maximum added', async ([, field]) => {
  const { crd, refusal } = define(spec(field))
  expect(refusal ?? (await objection(crd))).toBeUndefined()
  expect(JSON.stringify(crd)).not.toContain('10000')
})

test.for([
  [
    spec(z.record(z.string(), fixed(z.string()))),
    'Limit Trial.spec.field with .meta({ maxProperties }), and Trial.spec.field.* with .max()',
  ],
  [
    spec(ruled(z.array(z.int()).max(5000), 'self.all(a, self.exists(b, a < b))')),
    'Lower the limit of Trial.spec.field with .max()',
  ],
  [spec(ruled(z.int(), 'self > 0', { messageExpression: "'not ' + string(self)" })), "'%d'.format([x])"],
  [spec(z.array(fixed(z.int()))), 'Give that list listMapKeys'],
  [spec(ruled(z.int(), 'self > 0').default(0)), 'Trial.spec.field: The default breaks the rule "self > 0"'],
  [spec(ruled(z.object({ size: z.int() }), 'self.sise > 0')), 'Use one of: size.'],
  [spec(ruled(z.string(), "duration(self) < duration('2d')")), "as in '36h'"],
  [spec(ruled(z.string(), "self.matches('^(?!a)')")), 'look-around'],
  [spec(ruled(z.int(), 'self > 0', { mesage: 'a' })), 'no option "mesage"'],
  [spec(z.int().meta({ 'x-kubernetes-immutable': true })), 'x-kubernetes-immutable'],
  [{ status: ruled(z.object({ url: z.string().optional() }), 'has(self.url)') }, 'Start it with !has('],
  [
    { spec: z.object({ 'max-age': z.int() }), rules: [{ rule: 'self.spec.max > 1' }] },
    'Use one of: max__dash__age.',
  ],
  [{ rules: [{ rule: "self.metadata.namespace != 'a'" }] }, 'Use one of: name, generateName.'],
  [{ categories: ['All'] }, 'categories must be'],
  [{ group: 'a-.example.com' }, 'group must be'],
  [{ printerColumns: [{ name: 'Size', jsonPath: 'spec.size' }] }, 'a jsonPath like .spec.size'],
  [{ versions: { v2: { deprecated: 'two\nlines' } } }, 'one line'],
  [{ ...spec(z.number()), selectableFields: ['.spec.field'] }, 'no string, integer or boolean'],
])('a refusal has the fix: %#', ([options, fix]) => {
  expect(define(options).refusal).toContain(fix)
})

test('rules that are each within the budget may be over it together', async () => {
  const list = (rule) => ruled(z.array(z.int()).max(1000), rule)
  const lists = (count) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, at) => [`l${at}`, list('self.all(a, self.all(b, a <= b))')]),
    )
  expect(await objection(define({ spec: z.object(lists(16)) }).crd)).toBeUndefined()
  expect(define({ spec: z.object(lists(17)) }).refusal).toContain('together with the other rules')
})

test('an object that is stored over a new maximum can still be edited and deleted', async () => {
  const withHost = (host) =>
    defineResource({
      ...{ ...identity, kind: 'Mirror', scope: 'Cluster' },
      spec: ruled(z.object({ host, n: z.int() }), 'self.n > 0'),
    })
  const [Before, Mirror] = [withHost(z.string()), withHost(z.hostname())]
  const spec = { host: 'abc.'.repeat(99), n: 1 }
  const make = (name, options = {}) =>
    client.create(Before, { metadata: { name, finalizers: ['example.com/a'] }, spec }, options)
  await installCrds({ kubeconfig }, [Before])
  await make('old')
  await installCrds({ kubeconfig }, [Mirror])
  await expect.poll(() => make('new', { dryRun: true }).catch(String)).toContain('254')

  await client.patch(Before, 'old', { spec: { n: 2 } })
  await client.delete(Before, 'old')
  await client.patch(Before, 'old', { metadata: { finalizers: null } })
  expect(await client.get(Before, 'old')).toBeUndefined()
})

test('a rule on the status waits for its fields, maxProperties holds, and a field can be selected by', async () => {
  const Gauge = defineResource({
    ...{ ...identity, kind: 'Gauge', scope: 'Cluster', selectableFields: ['.spec.unit'] },
    spec: z.object({
      unit: z.string(),
      tags: z.record(z.string(), z.int()).meta({ maxProperties: 1 }).optional(),
    }),
    status: ruled(z.object({ used: z.int(), most: z.int() }), 'self.used <= self.most', {
      message: 'overfull',
    }),
  })
  await installCrds({ kubeconfig }, [Gauge])
  const make = (name, spec) => client.create(Gauge, { metadata: { name }, spec })
  await Promise.all([make('a', { unit: 'm' }), make('b', { unit: 's' })])
  await expect(make('c', { unit: 'm', tags: { a: 1, b: 2 } })).rejects.toThrow('spec.tags')
  const selected = await client.list(Gauge, { fieldSelector: 'spec.unit=s' })
  expect(selected.map(({ metadata }) => metadata.name)).toEqual(['b'])

  const write = (status) =>
    client.apply(Gauge, { metadata: { name: 'a' }, status }, { subresource: 'status' })
  await write({ used: 9 })
  await expect(write({ used: 9, most: 1 })).rejects.toThrow('overfull')
})
