import { messageOf } from '../../../base/usage-error.js'
import { TerminalError } from '../../../failure/errors.js'
import type { JsonPatchStep } from '../../../kube/client-types.js'
import { clone, equal, isFields } from '../../../kube/json.js'
import { sameKind, type Kind, type KubeObject } from '../../../kube/kind.js'
import { compileSelector } from '../../../kube/selector.js'
import { isOwnResource } from '../../../resource/resource.js'
import { hasConverters } from '../../../resource/versions.js'
import type { AdmissionContext } from '../../define/admission-types.js'
import { explainTooLarge, readLostFields, tooLarge } from '../conversion/annotation.js'
import { jsonPatch } from './json-patch.js'
import type { AdmissionWebhook } from './webhooks.js'

type Context = AdmissionContext<KubeObject>

export interface Decision {
  denial?: string
  patch?: JsonPatchStep[]
}

/** Runs a webhook's handler. It rejects if that throws. `all` are the manager's webhooks. */
export async function decide(
  webhook: AdmissionWebhook,
  all: readonly AdmissionWebhook[],
  object: KubeObject,
  ctx: Context,
): Promise<Decision> {
  const decision = await handle(webhook, object, ctx)
  const { old, operation } = ctx
  if (!decision.denial || !old || operation !== 'UPDATE') return decision
  // An object that breaks a newer rule must still be able to lose its finalizers.
  const trial = { ...ctx, dryRun: true, warn() {} }
  const keepsSpec =
    hasSameSpec(object, old) || hasSameSpec(object, await withMutations(all, webhook.kind, old, trial))
  return keepsSpec && (await handle(webhook, old, trial)).denial ? {} : decision
}

async function handle(webhook: AdmissionWebhook, object: KubeObject, ctx: Context): Promise<Decision> {
  const { kind, type, handlers } = webhook
  if (type === 'mutate') {
    try {
      return { patch: jsonPatch(object, await mutated(webhook, object, ctx)) }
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

async function mutated(
  { handlers }: AdmissionWebhook,
  object: KubeObject,
  ctx: Context,
): Promise<KubeObject> {
  const copy = clone(object)
  const returned = await handlers.mutate?.(copy, ctx)
  if (returned !== copy && isFields(returned) && returned.apiVersion === object.apiVersion)
    throw new TypeError('mutate returned a new object. Edit the one that it is given')
  return copy
}

/** A mutator that fills in a new field changes the spec of an old object, whatever its writer did. */
async function withMutations(
  all: readonly AdmissionWebhook[],
  kind: Kind,
  object: KubeObject,
  ctx: Context,
): Promise<KubeObject> {
  let result = object
  for (const each of all)
    if (
      each.type === 'mutate' &&
      sameKind(each.kind, kind) &&
      each.operations.includes('UPDATE') &&
      selects(each, object)
    )
      result = await mutated(each, result, ctx).catch(() => result)
  return result
}

const selects = ({ handlers }: AdmissionWebhook, { metadata }: KubeObject): boolean =>
  compileSelector(handlers.selector).matches(metadata.labels)

/** For a kind with no spec, such as a ConfigMap, all but the metadata and the status counts. */
const hasSameSpec = (a: KubeObject, b: KubeObject): boolean =>
  equal({ ...a, metadata: null, status: null }, { ...b, metadata: null, status: null })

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
