import { groupOf, pluralOf } from '../../../kube/kind.js'
import type { OpenApiSchema } from '../../../resource/open-api.js'
import { kinds, type CatalogueEntry } from './catalogue.js'
import { builtInShape, customShape, type Shape } from './shapes.js'
import type { CustomType, ResourceType, Stored } from './types.js'

const usualVerbs = ['create', 'delete', 'deletecollection', 'get', 'list', 'patch', 'update', 'watch']
const definitionNames = new Map<ResourceType, string>()

function builtInType({ definition, ...entry }: CatalogueEntry): ResourceType {
  const type = {
    group: groupOf(entry.apiVersion),
    version: entry.apiVersion.replace(/.*\//, ''),
    singular: entry.kind.toLowerCase(),
    verbs: usualVerbs,
    shortNames: [],
    categories: [],
    subresources: [],
    selectableFields: [],
    ...entry,
  }
  definitionNames.set(type, definition)
  return type
}

export const builtInTypes: readonly ResourceType[] = kinds.map(builtInType)

/** What the `scale` subresource of every kind reads and writes. */
export const scaleType = builtInType({
  apiVersion: 'autoscaling/v1',
  kind: 'Scale',
  plural: pluralOf('Scale'),
  namespaced: true,
  definition: 'Scale',
})

/** The parts of a stored CRD's spec that say what it serves. */
interface CrdSpec {
  group: string
  scope: string
  names: { kind: string; plural: string; singular: string; shortNames?: string[]; categories?: string[] }
  conversion?: { strategy: string }
  versions: {
    name: string
    served: boolean
    storage: boolean
    schema?: { openAPIV3Schema?: OpenApiSchema }
    subresources?: { status?: object; scale?: CustomType['scale'] }
    selectableFields?: { jsonPath: string }[]
  }[]
}

const typesBySpec = new WeakMap<CrdSpec, ResourceType[]>()

/** Every version of a CRD, served or not. */
export function typesOfCrd(crd: Stored): ResourceType[] {
  const spec = crd.spec as CrdSpec
  const known = typesBySpec.get(spec)
  if (known) return known
  const { group, names } = spec
  const versions: ResourceType[] = []
  for (const { name, served, storage, schema, subresources = {}, selectableFields = [] } of spec.versions) {
    versions.push({
      group,
      version: name,
      apiVersion: `${group}/${name}`,
      kind: names.kind,
      plural: names.plural,
      singular: names.singular,
      namespaced: spec.scope === 'Namespaced',
      verbs: usualVerbs,
      shortNames: names.shortNames ?? [],
      categories: names.categories ?? [],
      subresources: ['status', 'scale'].filter((each) => each in subresources),
      selectableFields: selectableFields.map(({ jsonPath }) => jsonPath.slice(1)),
      custom: {
        schema: schema?.openAPIV3Schema ?? {},
        served,
        storage,
        scale: subresources.scale,
        versions,
        convertsByWebhook: spec.conversion?.strategy === 'Webhook',
      },
    })
  }
  typesBySpec.set(spec, versions)
  return versions
}

const shapes = new WeakMap<ResourceType, Shape>()

export function shapeOf(type: ResourceType): Shape {
  let shape = shapes.get(type)
  if (!shape) {
    shape = type.custom
      ? customShape(type.custom.schema, true)
      : builtInShape(definitionNames.get(type) ?? '')
    shapes.set(type, shape)
  }
  return shape
}
