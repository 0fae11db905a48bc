import { z } from 'zod'
import { TerminalError } from '../failure/errors.js'
import { fieldOf, isFields, isList } from '../kube/json.js'
import { pluralOf, type Kind, type KubeObject } from '../kube/kind.js'
import { refuseUnknownOptions } from '../base/options.js'
import { UsageError } from '../base/usage-error.js'
import { rootSchema } from './crd.js'
import { keepHintsInDerivedSchemas } from './derived-schemas.js'
import { parseExactly } from './parse-exactly.js'
import type { Resource, ResourceManifest, ResourceObject, ResourceOptions, Scope } from './resource-types.js'
import { checkScale } from './scale.js'
import { checkSelectableFields } from './selectable-fields.js'
import { checkVersions, versionsOf } from './versions.js'

// On import, since the user's schemas are made before `defineResource` is called.
keepHintsInDerivedSchemas()

type NoFields = z.ZodObject<{ [name in never]: never }, z.core.$strip>
type FieldsOf<Schema extends z.ZodType> = string extends keyof z.output<Schema>
  ? z.output<Schema> extends Record<string, never>
    ? unknown
    : z.output<Schema>
  : z.output<Schema>

/**
 * Describes a custom resource. One schema gives its TypeScript type and its CRD.
 *
 * @example
 * const Greeting = defineResource({
 *   group: 'example.com',
 *   version: 'v1',
 *   kind: 'Greeting',
 *   spec: z.object({ message: z.string() }),
 * })
 * type Greeting = ObjectOf<typeof Greeting>
 */
export function defineResource<
  Spec extends z.ZodType = NoFields,
  Status extends z.ZodObject = NoFields,
  S extends Scope = 'Namespaced',
  External extends boolean = false,
  Specs = unknown,
  Statuses = unknown,
>(
  options: ResourceOptions<Spec, Status, S, External, Specs, Statuses>,
): Resource<ResourceObject<z.output<Spec>, FieldsOf<Status>, S, External>, ResourceManifest<z.input<Spec>>>
export function defineResource(definition: ResourceOptions): Resource {
  check(definition)
  const { group, version, kind, plural = pluralOf(kind), scope, spec, external } = definition
  const resource: Resource = {
    group,
    version,
    apiVersion: group ? `${group}/${version}` : version,
    kind,
    plural,
    namespaced: scope !== 'Cluster',
    parse: (object) => (spec ? withParsedSpec(object, spec, external) : { spec: {}, ...object }),
    definition,
  }
  const warnings = new Set<string>()
  // Building the CRD's schema rejects an inexpressible one now, and not at the first deployment.
  for (const each of external ? [] : versionsOf(definition)) {
    const where = `defineResource(${kind}): ${each.name === version ? '' : `versions.${each.name}.`}`
    const root = rootSchema(resource, each, (warning) => warnings.add(warning))
    checkScale(`${where}scale`, each.scale, root)
    checkSelectableFields(`${where}selectableFields`, each.selectableFields, root)
  }
  for (const warning of warnings) process.emitWarning(warning, 'EvenkeelWarning')
  return resource
}

/** Whether the runtime makes this kind's CRD, and so can keep its status. */
export const isOwnResource = (kind: Kind): kind is Resource =>
  'definition' in kind && isFields(kind.definition) && kind.definition.external !== true

function withParsedSpec(
  object: KubeObject,
  schema: z.ZodType,
  external = false,
): KubeObject & { spec: unknown } {
  const stored = fieldOf(object, 'spec') ?? {}
  const result = parseExactly(schema, stored, external ? keepingUnknown : undefined)
  if (!result.success)
    throw new TerminalError(describeIssues(['spec'], result.error), { reason: 'InvalidSpec' })
  return { ...object, spec: result.data }
}

// A schema for someone else's resource may name only a few fields, and an update must not drop the rest.
function keepingUnknown(parsed: unknown, stored: unknown): unknown {
  if (isList(parsed) && isList(stored))
    return parsed.map((item, index) => keepingUnknown(item, stored[index]))
  if (!isFields(parsed) || !isFields(stored)) return parsed
  const known = Object.entries(parsed).map(
    ([name, value]) => [name, keepingUnknown(value, stored[name])] as const,
  )
  return { ...stored, ...Object.fromEntries(known) }
}

export function describeIssues(root: string[], error: z.core.$ZodError): string {
  return error.issues
    .map(({ path, message }) => `${z.core.toDotPath([...root, ...path])}: ${message}`)
    .join('; ')
}

const optionNames =
  'group version kind spec status scope plural versions shortNames categories description printerColumns scale selectableFields rules external'.split(
    ' ',
  )

const domain = /^[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)+$/
const columnTypes = [undefined, 'string', 'integer', 'number', 'boolean', 'date']

function check(options: ResourceOptions): void {
  const { group, kind, plural, scope, shortNames = [], categories = [], spec, status, external } = options
  const expect = (holds: boolean, fix: string): void => {
    if (!holds) throw new UsageError(`defineResource(${String(kind)}): ${fix}`)
  }
  const matches = (pattern: RegExp) => (text: unknown) => typeof text === 'string' && pattern.test(text)
  const isLabel = matches(/^[a-z]([a-z\d-]{0,61}[a-z\d])?$/)
  refuseUnknownOptions(`defineResource(${String(kind)})`, options, optionNames)
  expect(matches(/^[A-Z][A-Za-z\d]{0,58}$/)(kind), 'kind must be one capitalised word, such as Greeting.')
  expect(
    matches(external ? /^[a-z\d.-]*$/ : domain)(group),
    'group must be a lower-case domain with a dot, such as example.com.',
  )
  checkVersions(options)
  expect(
    versionsOf(options).every(({ name }) => isLabel(name)),
    'a version must be a lower-case word, such as v1 or v1alpha1.',
  )
  expect(
    [plural ?? 'a', ...shortNames, ...categories].every(isLabel),
    'plural, shortNames and categories must be lower-case words.',
  )
  expect(
    `${plural ?? pluralOf(kind)}.${group}`.length <= 253,
    'plural and group must together be under 253 characters.',
  )
  expect(
    versionsOf(options)
      .flatMap(({ printerColumns = [] }) => printerColumns)
      .every(({ name, jsonPath, type }) => name && matches(/^\./)(jsonPath) && columnTypes.includes(type)),
    `each of printerColumns needs a name and a jsonPath like .spec.size, and its type is one of ${columnTypes.slice(1).join(', ')}.`,
  )
  expect([undefined, 'Namespaced', 'Cluster'].includes(scope), `scope must be 'Namespaced' or 'Cluster'.`)
  expect(
    !external || !options.scale,
    'scale has no effect on an external resource, which gets no CRD. Remove it.',
  )
  expect(!spec || spec instanceof z.ZodType, 'spec must be a zod 4 schema, such as z.object({}).')
  expect(!status || status instanceof z.ZodObject, 'status must be a z.object() of zod 4.')
}
