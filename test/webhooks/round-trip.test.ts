import { defineResource } from 'evenkeel'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { tryRoundTrips } from '../../src/testing/check/round-trip/round-trip.js'
import { caches } from './support.js'

function check(resource, seed = 1) {
  const passed = []
  const finding = tryRoundTrips([resource], seed, (summary) => passed.push(summary))
  return { passed, found: finding?.problems.map(({ message }) => message).join(' | ') }
}

const between = (spec, old, up, down) =>
  defineResource({
    ...{ group: 'example.com', version: 'v1', kind: 'Cache', spec: z.object(spec) },
    versions: {
      v0: {
        spec: z.object(old),
        up: ({ spec }) => ({ spec: up(spec) }),
        down: ({ spec }) => ({ spec: down(spec) }),
      },
    },
  })
const text = z.string().optional()

test('right converters pass, although each version has fields that the other lacks', () => {
  expect(check(caches().Cache)).toEqual({ passed: ['Cache v1alpha1 → v1: 500', 'Cache v1 → v1alpha1: 500'] })
})

test('objects are drawn for formats, patterns, bounds, unions, records and refinements', () => {
  const shape = {
    url: z.url().meta({ id: 'Url' }),
    at: z.iso.datetime(),
    id: z.uuid(),
    name: z.string().regex(/^[a-z]{3,8}-\d$/),
    share: z.number().gt(0).lt(1),
    port: z
      .int()
      .min(30_000)
      .max(32_767)
      .refine((port) => port % 2 === 0),
    source: z.discriminatedUnion('type', [
      z.object({ type: z.literal('a') }),
      z.object({ type: z.literal('b'), n: z.int() }),
    ]),
    limits: z.record(z.enum(['cpu', 'memory']), z.union([z.int(), z.string()])),
    note: z.string().nullable().default('none'),
  }
  const same = (spec) => spec
  expect(check(between(shape, shape, same, same)).passed).toEqual([
    'Cache v0 → v1: 500',
    'Cache v1 → v0: 500',
  ])
})

test('it says so if hardly any object that it draws is valid', () => {
  const shape = { key: z.string().refine((key) => key === 'sesame') }
  const same = (spec) => spec
  expect(check(between(shape, shape, same, same)).passed[0]).toBe(
    'Cache v0 → v1: 0, since few that were drawn are valid',
  )
})

test.each([
  [
    'a field of both versions that neither converter carries',
    between(
      { note: text },
      { note: text },
      () => ({}),
      () => ({}),
    ),
    /drops spec.note, which both versions have.*{"spec":{"note":"."}/,
  ],
  [
    'a renamed field that one converter forgets',
    between(
      { tier: text },
      { class: text },
      () => ({}),
      ({ tier }) => ({ class: tier }),
    ),
    /up does not undo down: in v0, spec.class is "", and comes back as absent/,
  ],
  [
    'a unit that is wrong in one direction',
    between(
      { ms: z.int() },
      { s: z.int() },
      ({ s }) => ({ ms: s * 1000 }),
      ({ ms }) => ({ s: Math.round(ms / 100) }),
    ),
    /spec.ms is -?1000, and comes back as -?10000.*{"s":-?1}/,
  ],
  [
    'a cap',
    between(
      { n: z.int() },
      { n: z.int().min(0) },
      (spec) => spec,
      ({ n }) => ({ n: Math.min(n, 100) }),
    ),
    /smallest such object: {"spec":{"n":101}/,
  ],
  [
    'an optional field that becomes required',
    between(
      { zone: z.string() },
      { zone: text },
      (spec) => spec,
      (spec) => spec,
    ),
    /up gives no valid v1: spec.zone.*{"spec":{}/,
  ],
  [
    'a converter that throws',
    between(
      { hosts: z.array(z.string()) },
      { host: text },
      () => ({ hosts: [] }),
      ({ hosts }) => ({ host: hosts[0].trim() }),
    ),
    /a converter throws: .*'trim'/,
  ],
])('it prints the smallest object that shows %s', (_, resource, message) => {
  expect(check(resource).found).toMatch(message)
  expect(check(resource, 7)).toEqual(check(resource, 7))
})
