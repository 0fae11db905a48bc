import fc from 'fast-check'
import { crdOf, defineResource } from 'evenkeel'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { parseJson, stringifyJson } from '../../src/kube/json-text.js'
import { ratcheted } from '../../src/resource/guards.js'
import { lostFieldsAnnotation } from '../../src/runtime/webhooks/conversion/annotation.js'
import { converterFor } from '../../src/runtime/webhooks/conversion/convert.js'
import { arbitraryOf } from '../../src/testing/check/round-trip/arbitrary.js'
import { holds } from '../support/property.js'
import { caches } from './support.js'

function setUp(change?: object, old?: object) {
  const { Cache, Alpha, Beta } = caches(change, old)
  const convert = converterFor(Cache)
  // As the server does, so that nothing survives by being shared.
  const to =
    ({ apiVersion }) =>
    (object) =>
      parseJson(stringifyJson(convert(object, apiVersion)))
  const of =
    ({ apiVersion }) =>
    (spec, more = {}) => ({ apiVersion, kind: 'Cache', metadata: { name: 'c' }, spec, ...more })
  const [down, up, v1] = [to(Alpha), to(Cache), of(Cache)]
  const editedThroughAlpha = (spec, edit) => {
    const seen = down(v1(spec))
    edit(seen.spec)
    return up(seen).spec
  }
  return { Cache, down, up, toBeta: to(Beta), v1, alpha: of(Alpha), editedThroughAlpha }
}
const { Cache, down, up, toBeta, v1, alpha, editedThroughAlpha } = setUp()
const remembering = (object, value: unknown) => ({
  ...object,
  metadata: {
    name: 'c',
    annotations: { [lostFieldsAnnotation]: typeof value === 'string' ? value : JSON.stringify(value) },
  },
})

describe('what a version cannot hold', () => {
  test('survives a round trip in either direction, and through a third version', () => {
    const drawn = (schema) => arbitraryOf(schema).map((spec) => JSON.parse(JSON.stringify(spec)))
    holds(
      fc.property(drawn(Cache.definition.spec), (spec) => void expect(up(down(v1(spec)))).toEqual(v1(spec))),
    )
    holds(
      fc.property(drawn(Cache.definition.versions.v1alpha1.spec), (spec) => {
        expect(down(toBeta(alpha(spec)))).toEqual(alpha(spec))
      }),
    )
  })

  test('needs no annotation if there is nothing, and leaves other annotations alone', () => {
    const metadata = { name: 'c', annotations: { a: 'b' } }
    expect(down(v1({ replicas: 1 }, { metadata }))).toEqual(alpha({ size: 1 }, { metadata }))
  })

  test('survives an edit of other fields, and gives way to an edit of its own', () => {
    const spec = { replicas: 1, zone: 'b', tls: { minVersion: '1.3' } }
    expect(editedThroughAlpha(spec, (old) => Object.assign(old, { size: 2, tlsSecret: 's' }))).toEqual({
      replicas: 2,
      zone: 'b',
      tls: { secret: 's', minVersion: '1.3' },
    })
    const capped = setUp({}, { down: ({ spec }) => ({ spec: { size: Math.min(spec.replicas, 10) } }) })
    expect(capped.editedThroughAlpha({ replicas: 50 }, () => {})).toEqual({ replicas: 50 })
    expect(capped.editedThroughAlpha({ replicas: 50 }, (old) => (old.size = 7))).toEqual({ replicas: 7 })
  })

  test('follows the items of a keyed list, and does not bring back one that was removed', () => {
    const ports = ['a', 'b', 'c'].map((name, number) => ({ name, number, public: number > 0 }))
    const edit = (old) => (old.ports = [{ name: 'new', number: 9 }, { name: 'c', number: 80 }, old.ports[0]])
    expect(editedThroughAlpha({ replicas: 1, ports }, edit).ports).toEqual([
      { name: 'new', number: 9 },
      { name: 'c', number: 80, public: true },
      ports[0],
    ])
  })

  test('is put back into any other list only if that is unchanged', () => {
    const spec = { replicas: 1, peers: [{ host: 'x', weight: 5 }, { host: 'y' }] }
    expect(editedThroughAlpha(spec, (old) => (old.size = 2)).peers).toEqual(spec.peers)
    expect(editedThroughAlpha(spec, (old) => old.peers.reverse()).peers).toEqual([
      { host: 'y' },
      { host: 'x' },
    ])
  })

  test('includes status, large integers and awkward keys', () => {
    const text = '{"replicas":9007199254740993,"extra":{"n":9223372036854775807,"constructor":null}}'
    const status = {
      readyReplicas: 2,
      leader: 'c-0',
      observedGeneration: 4,
      conditions: [{ type: 'Ready', status: 'True' }],
    }
    const seen = down(v1(parseJson(text), { status }))
    expect(stringifyJson(seen.spec)).toBe('{"size":9007199254740993}')
    expect(seen.status).toEqual({ ready: 2, observedGeneration: 4, conditions: status.conditions })
    expect(stringifyJson(up(seen).spec)).toBe(text)
    expect(up(seen).status).toEqual(status)
  })
})

describe('the annotation, which anyone can edit,', () => {
  test('brings back only values that pass their schema, and no status of the runtime', () => {
    const original = {
      spec: { zone: 'NOT A ZONE', unknown: 1, tls: { minVersion: '1.3' } },
      status: { observedGeneration: 99 },
    }
    const converted = up(remembering(alpha({ size: 1 }, { status: {} }), { v1: { original } }))
    expect(converted).toEqual(v1({ replicas: 1, tls: { minVersion: '1.3' } }, { status: {} }))
  })

  test('is ignored when it is damaged', () => {
    const deep = `{"v1":{"original":{"spec":{"extra":{"a":${'['.repeat(50_000)}${']'.repeat(50_000)}}}}}}`
    for (const damaged of ['', '{', '[]', 'null', '{"v1":7}', '{"v1":{"original":{"spec":[]}}}', deep])
      expect(up(remembering(alpha({ size: 1 }), damaged))).toEqual(v1({ replicas: 1 }))
    holds(
      fc.property(fc.jsonValue(), fc.jsonValue(), (converted, spec) => {
        const object = remembering(alpha({ size: 1 }), { v1: { converted, original: { spec } } })
        expect(Cache.definition.spec.safeParse(up(object).spec).success).toBe(true)
      }),
    )
  })

  test('never fails a read for being too large, but fails the write that would lose fields', () => {
    const seen = down(v1({ replicas: 1, extra: { big: 'x'.repeat(300_000) } }))
    expect(JSON.stringify(seen).length).toBeLessThan(500)
    expect(() => up(seen)).toThrow(/only v1 has do not fit.*Write it through .*\/v1$/)
  })
})

describe('a conversion', () => {
  test('neither validates nor defaults', () => {
    const spec = z.object({ replicas: z.int().min(0), zone: z.string().default('a') })
    const t = setUp({ spec })
    expect(t.up(t.alpha({ size: -5 }))).toEqual(t.v1({ replicas: -5 }))
  })

  test('of a partial object invents nothing', () => {
    const nested = setUp(
      {
        spec: z.object({
          scale: z.object({ replicas: z.int(), big: z.boolean() }),
          tlsSecret: z.string().optional(),
        }),
      },
      {
        up: ({ spec }) => ({
          spec: { scale: { replicas: spec.size, big: spec.size > 3 }, tlsSecret: spec.tlsSecret },
        }),
        down: ({ spec }) => ({ spec: { size: spec.scale.replicas, tlsSecret: spec.tlsSecret } }),
      },
    )
    expect(nested.down(nested.v1({ tlsSecret: 's' }))).toEqual(nested.alpha({ tlsSecret: 's' }))
    expect(nested.up(nested.alpha({}))).toEqual(nested.v1({}))
    expect(nested.down(nested.v1(undefined))).toEqual(nested.alpha(undefined))
  })

  test.each([
    [() => undefined, 'up must return { spec }'],
    [async () => ({}), 'cannot be async'],
    [({ spec }) => ({ replicas: spec.size }), 'up returned "replicas". Put it in spec or status'],
    [() => ({ metadata: { labels: { a: 'b' } } }), 'up cannot change metadata'],
  ])('names a mistake in a converter (%#)', (converter, message) => {
    const broken = setUp({}, { up: converter })
    expect(() => broken.up(broken.alpha({ size: 1 }))).toThrow(message)
    expect(broken.down(broken.v1({ replicas: 1 })).spec).toEqual({ size: 1 })
  })
})

describe('versions', () => {
  const define = (versions, more = {}) =>
    defineResource({ group: 'example.com', version: 'v1', kind: 'Cache', versions, ...more })
  const converters = { up: () => ({}), down: () => ({}) }

  test.each([
    [{ v0: { spec: z.object({}) } }, 'versions.v0 has no up and no down'],
    [{ v0: { status: z.object({}), up: converters.up } }, 'versions.v0 has no down'],
    [{ v1: {} }, 'v1 is the stored version'],
    [{ V0: {} }, 'a version must be a lower-case word'],
    [{ v0: { served: false } }, 'there is no option "served"'],
    [
      { v0: { ...converters, spec: z.object({ at: z.date() }) } },
      'Cache v0.spec.at: Kubernetes cannot express',
    ],
    [{ v0: { scale: { spec: '.spec.n', status: '.status.n' } } }, 'versions.v0.scale.spec names .spec.n'],
    ['v0', 'versions must be a list of names'],
  ])('are refused when they are defined wrongly (%#)', (versions, message) => {
    expect(() => define(versions)).toThrow(message)
  })

  test('need a webhook only with converters, and share rules only with the same schema', () => {
    const rules = [{ rule: 'has(self.spec)' }]
    expect(crdOf(define(['v0'])).spec.conversion).toBeUndefined()
    const { spec } = crdOf(
      define({ v0: { deprecated: 'Use v1' }, v2: { ...converters, spec: z.object({}) } }, { rules }),
    )
    expect(spec.conversion.strategy).toBe('Webhook')
    expect(spec.versions.map(({ schema }) => schema.openAPIV3Schema['x-kubernetes-validations'])).toEqual([
      rules.map(ratcheted),
      rules.map(ratcheted),
      undefined,
    ])
    expect(spec.versions[1]).toMatchObject({ deprecated: true, deprecationWarning: 'Use v1', storage: false })
  })

  test('with no converters have their own rules as well as the stored ones', () => {
    const [stored, own] = [{ rule: 'has(self.spec)' }, { rule: 'self.metadata.name != "x"' }]
    const [, old] = crdOf(define({ v0: { rules: [own] } }, { rules: [stored] })).spec.versions
    expect(old.schema.openAPIV3Schema['x-kubernetes-validations']).toEqual([stored, own].map(ratcheted))
  })
})
