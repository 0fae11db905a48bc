import { refuseUnknownOptions } from '../../base/options.js'
import { UsageError } from '../../base/usage-error.js'
import { isDryRun } from '../../kube/dry-run.js'
import { parseJson } from '../../kube/json-text.js'
import { clone, isFields, type Fields } from '../../kube/json.js'
import { isOfKind, keyOf, resourceName, type Kind, type KubeObject, type Manifest } from '../../kube/kind.js'
import { realWorld } from '../../kube/real-world.js'
import type { Send } from '../../kube/send.js'
import { createLogger, type Logger } from '../../observe/logger.js'
import { ManualClock } from '../../observe/manual-clock.js'
import type { RuntimeStatus, Standing } from '../../resource/conditions.js'
import type { Controller } from '../../runtime/define/controller-types.js'
import { configOf, isController, type ControllerConfig } from '../../runtime/define/define-controller.js'
import type { ResourceType, Stored } from '../model/objects/types.js'
import { routeOf } from '../model/route.js'
import { asApplied, asChild, identityOf, placed } from './existing.js'
import { onePass } from './one-pass.js'
import { guessedKind, PartialCluster } from './partial-cluster.js'

/** One write of a controller. */
export interface PreviewWrite {
  verb: 'create' | 'apply' | 'update' | 'patch' | 'delete'
  subresource?: 'status'
  /** The object after the write, or for a deletion before it. */
  object: KubeObject & Fields
}

/** An object as a test writes it: what the server would add may be left out. */
export type PreviewObject = Manifest & { spec?: unknown; status?: unknown }

/** Options of {@link preview}. */
export interface PreviewOptions {
  /** What else the cluster holds. Each needs its `apiVersion` and `kind`, and none is validated. Default: nothing. */
  existing?: readonly (PreviewObject | (Manifest & Fields))[]
  /** Default: nothing is logged. */
  log?: Logger
}

/** What one reconcile did. */
export interface Preview {
  /** In order, with those of the object's own status and finalizer. Events are left out. */
  writes: PreviewWrite[]
  /** It is `undefined` if none is recorded, as for a paused object or one that has been cleaned up. */
  standing: Standing | undefined
  /** The object's status afterwards. */
  status: (RuntimeStatus & Fields) | undefined
}

/**
 * Runs one reconcile of the real runtime on a model of the API server, in milliseconds. The model defaults and
 * validates the writes. No other controller runs, and the controller's calls to outside services are real.
 *
 * @example
 * const { writes, standing } = await preview(controller, { metadata: { name: 'hello' }, spec: { message: 'Hi' } })
 */
export async function preview(
  controller: Controller,
  object: PreviewObject | (Manifest & Fields),
  options: PreviewOptions = {},
): Promise<Preview> {
  if (!isController(controller) || !object?.metadata?.name)
    throw new UsageError('preview takes a controller, and then an object that has a metadata.name.')
  refuseUnknownOptions('preview', options, ['existing', 'log'])
  const { existing = [], log = createLogger({ level: 'silent' }) } = options
  const config = configOf(controller)
  const namespace = object.metadata.namespace ?? 'default'
  const unknowns: string[] = []
  const cluster = new PartialCluster((what) => unknowns.push(what))
  const reconciled = fill(cluster, config, object, existing)
  const isReconciled = (each: KubeObject): boolean =>
    isOfKind(config.kind, each) && keyOf(each.metadata) === keyOf(reconciled.metadata)
  const writes: PreviewWrite[] = []
  // The clock stands still, so a call that waited for its turn would never get it.
  const outside = controller.options.outside?.map((resource) => ({ ...resource, rate: undefined }))
  const unlimited = { ...controller, options: { ...controller.options, outside } }
  const [result] = await onePass(unlimited, {
    world: realWorld(recording(cluster, writes), { clock: new ManualClock() }),
    server: { url: new URL('memory://preview'), namespace },
    log,
    isChosen: isReconciled,
  })
  if (unknowns.length > 0)
    throw new UsageError(
      `preview does not model ${unknowns[0]}. Test this with startTestEnv on a real cluster.`,
    )
  const last = writes.findLast(({ object }) => isReconciled(object))
  const status = last?.verb === 'delete' ? undefined : clone((last?.object ?? reconciled).status)
  return { writes, standing: result?.standing, status: isFields(status) ? status : undefined }
}

/** Gives back the reconciled object. It wins over a copy of it in `existing`. */
function fill(
  cluster: PartialCluster,
  config: ControllerConfig,
  object: Manifest,
  existing: readonly Manifest[],
): Stored {
  const home = object.metadata.namespace ?? 'default'
  const given = placed(config.kind, object, home)
  const { kind, owns, watches, options, fieldManager } = config
  const declared = [kind, ...[...owns, ...watches].map((entry) => entry.kind), ...(options.reads ?? [])]
  const typeOf = (each: Kind): ResourceType => {
    const type = cluster.serve(each)
    if (type) return type
    throw new UsageError(
      `preview does not model ${each.kind} in ${each.apiVersion}. Test this with startTestEnv on a real cluster.`,
    )
  }
  const types = declared.map(typeOf)
  const reconciled = given.status ? asApplied(typeOf(kind), given, fieldManager, 'status') : given
  for (const other of existing) {
    const identity = identityOf(other)
    const type =
      types.find((each) => each.kind === identity.kind && each.apiVersion === identity.apiVersion) ??
      typeOf(guessedKind(identity))
    cluster.seed(type, asChild(config, reconciled, type, placed(type, other, home)))
  }
  cluster.seed(typeOf(kind), reconciled)
  return reconciled
}

/** Notes each write that the server takes. */
const recording =
  ({ send, store }: PartialCluster, writes: PreviewWrite[]): Send =>
  async (request) => {
    if (request.method === 'GET' || isDryRun(request)) return send(request)
    const { verb, group, resource, subresource, namespace, name } = routeOf(request)
    const before = store.get(resourceName({ group, plural: resource }), namespace, name)
    const response = await send(request)
    if (response.code >= 300 || resource.endsWith('reviews')) return response
    if (verb === 'delete' && before) writes.push({ verb, object: clone(before) })
    else if (verb === 'create' || verb === 'apply' || verb === 'update' || verb === 'patch')
      writes.push({
        verb,
        ...(subresource === 'status' && { subresource }),
        object: parseJson(response.body) as Stored,
      })
    return response
  }
