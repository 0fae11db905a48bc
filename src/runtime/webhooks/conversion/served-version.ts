import { clone, equal, isFields, type Fields } from '../../../kube/json.js'
import type { ObjectMeta } from '../../../kube/kind.js'
import { rootSchema, runtimeStatusFields } from '../../../resource/crd.js'
import type { OpenApiSchema } from '../../../resource/open-api.js'
import type { Resource } from '../../../resource/resource-types.js'
import { versionsOf, type Version } from '../../../resource/versions.js'
import { common, complete } from './partial.js'
import { fieldSchema, prune } from './schema.js'

/** The parts of an object that differ between versions. */
export type Content = { spec?: Fields; status?: Fields }

export const parts = ['spec', 'status'] as const

export interface ServedVersion extends Version {
  schema: OpenApiSchema
  isStored: boolean
}

/** The stored version comes first. */
export function servedVersions(resource: Resource): [ServedVersion, ...ServedVersion[]] {
  const [stored, ...others] = versionsOf(resource.definition)
  const served = (version: Version): ServedVersion => ({
    ...version,
    schema: rootSchema(resource, version),
    isStored: version === stored,
  })
  return [served(stored), ...others.map(served)]
}

/** Runs the user's converter between two versions, of which one is the stored one. It remembers nothing. */
export function runConverter(
  from: ServedVersion,
  to: ServedVersion,
  metadata: Partial<ObjectMeta>,
  content: Content,
): Content {
  const run = (spec: unknown): Fields => {
    const input = clone({ metadata, spec, status: content.status ?? {} })
    const output = to.isStored ? from.up?.(input) : to.down?.(input)
    return from.up || to.up ? checked(output, metadata, to.isStored ? 'up' : 'down') : {}
  }
  const [low, high] = [false, true].map((end) =>
    complete(content.spec ?? {}, fieldSchema(from.schema, 'spec'), end),
  )
  if (equal(low, content.spec)) return shaped({ ...content, ...run(low) }, content, to)
  try {
    const [first, second] = [run(low), run(high)]
    const agreed = Object.keys(first).map((part) => [part, common(first[part], second[part]) ?? {}] as const)
    return shaped({ ...content, ...Object.fromEntries(agreed) }, content, to)
  } catch {
    // The placeholders may be at fault. The fields that keep their names still go across.
    return shaped(content, content, to)
  }
}

function checked(output: unknown, metadata: Partial<ObjectMeta>, converter: string): Fields {
  if (!isFields(output) || output instanceof Promise)
    throw new Error(`${converter} must return { spec }, { status } or both, and cannot be async`)
  if (output.metadata !== undefined && !equal(output.metadata, metadata))
    throw new Error(`${converter} cannot change metadata`)
  const stray = Object.keys(output).find((name) => ![...parts, 'metadata'].includes(name))
  if (stray) throw new Error(`${converter} returned "${stray}". Put it in spec or status`)
  return clone({ spec: output.spec, status: output.status })
}

/** `converted` as the server would keep it, with the same parts and the same runtime status as `source`. */
export function shaped(converted: Fields, source: Content, { schema }: ServedVersion): Content {
  const content: Content = {}
  for (const part of parts.filter((each) => source[each])) {
    const value = prune(converted[part] ?? {}, fieldSchema(schema, part))
    if (!isFields(value)) throw new Error(`the converted ${part} is not an object`)
    content[part] = value
  }
  if (content.status) for (const name in runtimeStatusFields) content.status[name] = source.status?.[name]
  return clone(content)
}
