import fc from 'fast-check'
import { z } from 'zod'
import { messageOf } from '../../../base/usage-error.js'
import { stringifyJson } from '../../../kube/json-text.js'
import { clone, equal, isFields, isList, own } from '../../../kube/json.js'
import type { OpenApiSchema } from '../../../resource/open-api.js'
import type { Resource } from '../../../resource/resource-types.js'
import { converterFor, issuesIn } from '../../../runtime/webhooks/conversion/convert.js'
import { fieldSchema } from '../../../runtime/webhooks/conversion/schema.js'
import {
  runConverter,
  servedVersions,
  shaped,
  type Content,
  type ServedVersion,
} from '../../../runtime/webhooks/conversion/served-version.js'
import { arbitraryOf } from './arbitrary.js'
import { problem } from '../scenario/problem.js'
import { undisturbed } from '../scenario/plan.js'
import type { Finding } from '../scenario/types.js'

const objectsEachWay = 500
const metadata = { name: 'example', namespace: 'default' }

/** Converts objects from each version's schema to the stored version and back, and the other way around. */
export function tryRoundTrips(
  resources: readonly Resource[],
  seed: number,
  onPassed: (summary: string) => void,
): Finding | undefined {
  for (const resource of resources) {
    const [stored, ...others] = servedVersions(resource)
    const ways = others
      .filter((other) => other.up !== undefined)
      .flatMap((other) => [[other, stored] as const, [stored, other] as const])
    for (const [from, to] of ways) {
      const way = `${resource.kind} ${from.name} → ${to.name}`
      const faultIn = faultFinder(resource, from, to)
      const { counterexample, numRuns } = fc.check(
        fc.property(contentOf(from), (content) => {
          fc.pre(content !== undefined)
          return faultIn(content) === undefined
        }),
        { seed, numRuns: objectsEachWay, maxSkipsPerRun: 20 },
      )
      const [smallest] = counterexample ?? []
      if (smallest) return findingOf(`${way} and back, with seed ${seed},`, smallest, faultIn(smallest) ?? '')
      onPassed(`${way}: ${numRuns}${numRuns < objectsEachWay ? ', since few that were drawn are valid' : ''}`)
    }
  }
  return undefined
}

const findingOf = (way: string, smallest: Content, fault: string): Finding => ({
  plan: undisturbed,
  replay: undisturbed,
  cause: 'round-trip',
  otherPlans: [],
  description: `Converting ${way} loses something`,
  step: 'convert',
  problems: [
    problem('round-trip', fault),
    problem('round-trip', `The smallest such object: ${stringifyJson(smallest)}`),
  ],
  timeline: [],
})

/** Objects as the server would store them, or `undefined` for one that breaks the schema. */
function contentOf(version: ServedVersion): fc.Arbitrary<Content | undefined> {
  const spec = version.spec ?? z.object({})
  const status = z.object(version.status?.shape ?? {}).partial()
  return fc.record({ spec: arbitraryOf(spec), status: arbitraryOf(status) }).map((drawn) => {
    const content = { spec: spec.safeParse(drawn.spec).data, status: status.safeParse(drawn.status).data }
    return content.spec && content.status ? shaped(content, { spec: {}, status: {} }, version) : undefined
  })
}

/**
 * The annotation makes up for what one version cannot hold, and would also hide most mistakes until someone edits the
 * field. So the converters are judged without it first.
 */
function faultFinder(
  resource: Resource,
  from: ServedVersion,
  to: ServedVersion,
): (content: Content) => string | undefined {
  const convert = converterFor(resource)
  const [there, back] = to.isStored ? ['up', 'down'] : ['down', 'up']
  const apiVersion = ({ name }: ServedVersion): string => `${resource.group}/${name}`

  function faultIn(content: Content): string | undefined {
    const converted = runConverter(from, to, metadata, content)
    const mistyped = issuesIn(converted, to).find(({ code }) => code === 'invalid_type')
    if (mistyped)
      return `${there} gives no valid ${to.name}: ${z.core.toDotPath(mistyped.path)}: ${mistyped.message}`
    const returned = runConverter(to, from, metadata, converted)
    const dropped = droppedField(content, returned, from.schema, to.schema)
    if (dropped) return `up or down drops ${dropped.join('.')}, which both versions have`
    const again = runConverter(from, to, metadata, returned)
    const unstable = firstDifference(converted, again)
    if (unstable) return `${back} does not undo ${there}: in ${to.name}, ${unstable}`

    const object = { ...clone(content), apiVersion: apiVersion(from), kind: resource.kind, metadata }
    const { spec, status } = convert(convert(object, apiVersion(to)), apiVersion(from))
    return firstDifference(content, { spec, status })
  }
  return (content) => {
    try {
      return faultIn(content)
    } catch (error) {
      return `a converter throws: ${messageOf(error)}`
    }
  }
}

/** The path of a field that both versions have, with one type, and that does not come back. */
function droppedField(
  value: unknown,
  returned: unknown,
  from: OpenApiSchema | undefined,
  to: OpenApiSchema | undefined,
): string[] | undefined {
  if (!from || !to || from.type !== to.type) return undefined
  // To leave out an empty value is a common habit, and the annotation keeps it.
  if (!isFields(value) && returned === undefined) return value && !equal(value, []) ? [] : undefined
  const isSameLength = isList(value) && isList(returned) && value.length === returned.length
  if (!isFields(value) && !isSameLength) return undefined
  for (const [name, field] of Object.entries(value)) {
    const [source, target] = [from, to].map((schema) =>
      isSameLength ? schema.items : fieldSchema(schema, name),
    )
    const path = droppedField(field, own(returned ?? {}, name), source, target)
    if (path) return [name, ...path]
  }
  return undefined
}

function firstDifference(before: unknown, after: unknown, path: string[] = []): string | undefined {
  if (equal(before, after)) return undefined
  const shown = (value: unknown): string => (value === undefined ? 'absent' : stringifyJson(value))
  if (!isFields(before) || !isFields(after))
    return `${path.join('.')} is ${shown(before)}, and comes back as ${shown(after)}`
  return Object.keys({ ...before, ...after })
    .map((name) => firstDifference(own(before, name), own(after, name), [...path, name]))
    .find(Boolean)
}
