// A schema does not show which annotations a controller obeys, so the check watches which ones it looks for.
import { resourceName, type KubeObject } from '../../../kube/kind.js'
import { isController } from '../../../runtime/define/define-controller.js'
import type { Definition } from '../../../runtime/define/definitions.js'
import { objectIn } from '../compare/snapshot.js'
import type { Backend } from '../run/backend.js'
import { runScenario } from '../run/run-scenario.js'
import type { Edit } from './edits.js'
import type { Given, Known } from './script.js'

const mostAnnotations = 4
// A flag and a count. A controller that wants only a new value takes either.
const values = ['true', '2']

/** It has a run of its own, since the reconciles get objects that are not quite plain. */
export async function learnAnnotations(backend: Backend): Promise<Known['annotations']> {
  const byResource = new Map<string, Set<string>>()
  function adapt(definition: Definition): Definition {
    if (!isController(definition)) return definition
    const { kind, options } = definition
    const keys = byResource.get(resourceName(kind)) ?? new Set()
    byResource.set(resourceName(kind), keys)
    return {
      ...definition,
      options: { ...options, reconcile: (object, ctx) => options.reconcile(noting(object, keys), ctx) },
    }
  }
  await runScenario(backend, { disturbance: { adapt }, play: (player) => player.playThrough(0) })
  return byResource
}

/** A lookup of a key that an object lacks goes on to its prototype. */
function noting(object: KubeObject, keys: Set<string>): KubeObject {
  const note = (key: string | symbol): unknown => typeof key === 'string' && /[./]/.test(key) && keys.add(key)
  const prototype = new Proxy(
    {},
    {
      get: (plain, key): unknown => (note(key), Reflect.get(plain, key)),
      has: (plain, key) => (note(key), key in plain),
    },
  )
  const annotations = { ...object.metadata.annotations }
  Reflect.setPrototypeOf(annotations, prototype)
  return { ...object, metadata: { ...object.metadata, annotations } }
}

/** An annotation that the controller writes itself is a record, and no setting. */
export function annotationEdits({ annotations, baseline }: Known, { kind, uid, manifest }: Given): Edit[] {
  const stored = objectIn(baseline.snapshotAfter(0), uid)
  return [...(annotations?.get(resourceName(kind)) ?? [])]
    .filter((key) => [stored, manifest].every((each) => each?.metadata.annotations?.[key] === undefined))
    .slice(0, mostAnnotations)
    .flatMap((key) =>
      values.map((value, at) => ({
        steps: ['metadata', 'annotations', key],
        value,
        schema: {},
        nth: at + 1,
      })),
    )
}
