import { z } from 'zod'
import { refuseUnknownOptions } from '../base/options.js'
import { UsageError } from '../base/usage-error.js'
import { isFields } from '../kube/json.js'
import type { ResourceOptions, VersionOptions } from './resource-types.js'

/** A served version, with all that it shares with the stored one filled in. */
export interface Version extends VersionOptions<z.ZodType, z.ZodObject, z.ZodType, z.ZodObject> {
  name: string
  spec?: z.ZodType
  status?: z.ZodObject
}

const declaredIn = ({ versions = [] }: ResourceOptions): [string, Omit<Version, 'name'>][] =>
  Array.isArray(versions) ? versions.map((name) => [name, {}]) : Object.entries(versions)

/** The stored version, and then the others. */
export function versionsOf(definition: ResourceOptions): [Version, ...Version[]] {
  const { version, spec, status, printerColumns, scale, selectableFields, rules } = definition
  const stored = { name: version, spec, status, printerColumns, scale, selectableFields, rules }
  const others = [...new Map(declaredIn(definition))].filter(([name]) => name !== version)
  return [
    stored,
    // Paths and CEL rules name fields, which another schema may not have.
    ...others.map(([name, own]) => ({
      ...stored,
      ...((own.spec ?? own.status) && { scale: undefined, selectableFields: undefined, rules: undefined }),
      ...own,
      // With no converter there is no webhook that could check the stored version's rules.
      ...(!own.up && rules && own.rules && { rules: [...new Set([...rules, ...own.rules])] }),
      name,
    })),
  ]
}

export const hasConverters = (definition: ResourceOptions): boolean =>
  declaredIn(definition).some(([, { up }]) => up !== undefined)

const optionNames = 'spec status up down deprecated printerColumns scale selectableFields rules'.split(' ')

export function checkVersions(definition: ResourceOptions): void {
  const { kind, version, versions = [], external } = definition
  if (Array.isArray(versions)) return
  const expect = (holds: boolean, fix: string): void => {
    if (!holds) throw new UsageError(`defineResource(${kind}): ${fix}`)
  }
  expect(
    isFields(versions) && Object.values(versions).every(isFields),
    'versions must be a list of names, or options by name, as in { v1alpha1: { spec, up, down } }.',
  )
  expect(!external, 'versions has no effect on an external resource, which gets no CRD. Remove it.')
  for (const [name, own] of declaredIn(definition)) {
    const { spec, status, deprecated = false } = own
    refuseUnknownOptions(`defineResource(${kind}): versions.${name}`, own, optionNames)
    expect(
      name !== version,
      `${name} is the stored version, so it cannot be in versions too. Remove it there.`,
    )
    expect(!spec || spec instanceof z.ZodType, `versions.${name}.spec must be a zod 4 schema.`)
    expect(!status || status instanceof z.ZodObject, `versions.${name}.status must be a z.object() of zod 4.`)
    expect(
      deprecated === Boolean(deprecated) ||
        (typeof deprecated === 'string' &&
          Buffer.byteLength(deprecated) <= 256 &&
          !/[\p{C}\p{Z}]/u.test(deprecated.replaceAll(' ', ''))),
      `versions.${name}.deprecated must be true, or a warning of one line and up to 256 bytes.`,
    )
    const converts = ['spec', 'status', 'up', 'down'].some((option) => option in own)
    const missing = (['up', 'down'] as const).filter((direction) => typeof own[direction] !== 'function')
    expect(
      !converts || missing.length === 0,
      `versions.${name} has no ${missing.join(' and no ')}. Give it up, a function that converts to ${version}, and down, which converts back.`,
    )
  }
}
