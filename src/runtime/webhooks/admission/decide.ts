import { messageOf } from '../../../base/usage-error.js'
import { TerminalError } from '../../../failure/errors.js'
import { clone, isFields } from '../../../kube/json.js'
import type { Kind, KubeObject } from '../../../kube/kind.js'
import { isOwnResource } from '../../../resource/resource.js'
import { hasConverters } from '../../../resource/versions.js'
import type { Admission, AdmissionContext } from '../../define/admission-types.js'
import { explainTooLarge, readLostFields, tooLarge } from '../conversion/annotation.js'

export type Context = AdmissionContext<KubeObject>

export interface Decision {
  denial?: string
  mutated?: KubeObject
}

/** Runs one of an admission's handlers. It rejects if that throws. */
export async function decide(
  admission: Admission,
  type: 'mutate' | 'validate',
  object: KubeObject,
  ctx: Context,
): Promise<Decision> {
  const { kind, handlers } = admission
  if (type === 'mutate') {
    try {
      return { mutated: await mutated(admission, object, ctx) }
    } catch (error) {
      // The server checks the schema only after mutation, and its message says more than a TypeError.
      const { problem } = parse(kind, object)
      if (problem) return { denial: problem }
      throw error
    }
  }
  const { parsed, problem } = parse(kind, object)
  const refusal =
    isOwnResource(kind) && ctx.operation !== 'DELETE' ? (problem ?? lossIn(kind, object)) : undefined
  if (refusal) return { denial: refusal }
  const denial: unknown = await handlers.validate?.(parsed, {
    ...ctx,
    old: ctx.old && parse(kind, ctx.old).parsed,
  })
  if (denial === undefined || (typeof denial === 'string' && denial !== '')) return { denial }
  throw new TypeError('validate must return a message to deny, and undefined to allow')
}

async function mutated({ handlers }: Admission, object: KubeObject, ctx: Context): Promise<KubeObject> {
  const copy = clone(object)
  const returned = await handlers.mutate?.(copy, ctx)
  if (returned !== copy && isFields(returned) && returned.apiVersion === object.apiVersion)
    throw new TypeError('mutate returned a new object. Edit the one that it is given')
  return copy
}

/** The object with its schema's defaults, or as it is if it breaks that schema. */
function parse(kind: Kind, object: KubeObject): { parsed: KubeObject; problem?: string } {
  try {
    return { parsed: kind.parse?.(object) ?? object }
  } catch (error) {
    if (!(error instanceof TerminalError)) throw error
    // The user may have written another version, whose fields have other names.
    const version = isOwnResource(kind) && hasConverters(kind.definition) ? `as ${kind.version}, ` : ''
    return { parsed: object, problem: version + messageOf(error) }
  }
}

/** A conversion cannot refuse this itself, since it cannot tell a write from a read. */
function lossIn(kind: Kind, { metadata }: KubeObject): string | undefined {
  const [version] = Object.entries(readLostFields(metadata)).find(([, loss]) => loss === tooLarge) ?? []
  return version && `${explainTooLarge(version)}. Make this ${kind.kind} smaller`
}
