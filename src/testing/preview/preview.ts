import { refuseUnknownOptions } from '../../base/options.js'
import { UsageError } from '../../base/usage-error.js'
import { clone, fieldOf, isFields, type Fields } from '../../kube/json.js'
import { groupOf, isOfKind, keyOf, pluralOf, type Kind, type Manifest } from '../../kube/kind.js'
import * as builtInKinds from '../../kube/kinds.js'
import { realWorld } from '../../kube/real-world.js'
import { createLogger, type Logger } from '../../observe/logger.js'
import { ManualClock } from '../../observe/manual-clock.js'
import { withSecretData } from '../../runtime/write/apply.js'
import type { Controller } from '../../runtime/define/controller-types.js'
import { configOf, isController, type ControllerConfig } from '../../runtime/define/define-controller.js'
import { Identity } from '../../runtime/ownership/identity.js'
import { ownerMark, recordAnnotation } from '../../runtime/ownership/marks.js'
import { ownerOf, recordText } from '../../runtime/ownership/record.js'
import { childrenCreatedOnce, type RuntimeStatus, type Standing } from '../../resource/conditions.js'
import { statusOf } from '../../runtime/managed-fields/owned-status.js'
import { MemoryServer, type PreviewWrite } from '../memory/memory-server.js'
import { asStored, withManager, type Stored } from '../memory/stored.js'
import { onePass } from './one-pass.js'

/** An object as a test writes it: what the server would add may be left out. */
export type PreviewObject = Manifest & { spec?: unknown; status?: unknown }

/** Options of {@link preview}. */
export interface PreviewOptions {
  /** What else the cluster holds. Each needs its `apiVersion` and `kind`. Default: nothing. */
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
 * Runs one reconcile of the real runtime with no cluster, in milliseconds. No server checks or defaults the writes,
 * and the controller's calls to outside services are real.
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
  const { kind, fieldManager } = config
  const namespace = object.metadata.namespace ?? 'default'
  const given = placed(kind, object, namespace)
  const reconciled = given.status ? withManager(given, given, { fieldManager, subresource: 'status' }) : given
  const key = keyOf(reconciled.metadata)
  const others = existing
    .map((each) => asExisting(config, reconciled, each, namespace))
    .filter((each) => !isOfKind(kind, each) || keyOf(each.metadata) !== key)
  const memory = new MemoryServer()
  for (const each of [reconciled, ...others])
    memory.seed(kindOf(config, each)?.plural ?? pluralOf(each.kind), each)

  const [result] = await onePass(config, {
    world: realWorld(memory.send, { clock: new ManualClock() }),
    server: { url: new URL('memory://preview'), namespace },
    log,
    isChosen: ({ metadata }) => keyOf(metadata) === key,
  })
  const { writes } = memory
  const last = writes.findLast(({ object }) => isOfKind(kind, object) && keyOf(object.metadata) === key)
  const status = last?.verb === 'delete' ? undefined : clone(fieldOf(last?.object ?? reconciled, 'status'))
  return { writes, standing: result?.standing, status: isFields(status) ? status : undefined }
}

function kindOf(config: ControllerConfig, { apiVersion, kind }: Manifest): Kind | undefined {
  const known: Kind[] = [
    config.kind,
    ...[...config.owns, ...config.watches].map((entry) => entry.kind),
    ...(config.options.reads ?? []),
    ...Object.values(builtInKinds),
  ]
  return known.find((each) => each.kind === kind && each.apiVersion === apiVersion)
}

function placed(
  { apiVersion, kind, namespaced }: Pick<Kind, 'apiVersion' | 'kind' | 'namespaced'>,
  object: Manifest,
  home: string,
): Stored {
  const namespace = namespaced ? (object.metadata.namespace ?? home) : undefined
  return asStored(clone({ ...object, apiVersion, kind, metadata: { ...object.metadata, namespace } }))
}

/** A child that comes without `managedFields` is taken to be as the controller last applied it. */
function asExisting(config: ControllerConfig, owner: Stored, object: Manifest, home: string): Stored {
  const { apiVersion, kind, metadata } = object
  if (!apiVersion || !kind || !metadata?.name)
    throw new UsageError('Each object in existing needs an apiVersion, a kind and a metadata.name.')
  const { namespaced = true } = kindOf(config, object) ?? {}
  const stored = placed(
    { apiVersion, kind, namespaced },
    withSecretData({ kind, group: groupOf(apiVersion) }, object),
    home,
  )
  const isCreatedOnce = childrenCreatedOnce({ status: statusOf(owner) }, stored).includes(metadata.name)
  const found = metadata.managedFields ? undefined : ownerOf(stored)
  if (!found) return stored
  const child =
    found.link === 'reference' && !found.record && found.uid === owner.metadata.uid
      ? withRecord(config, owner, stored)
      : stored
  return isCreatedOnce ? child : withManager(child, child, config)
}

/** A test writes only the reference, and should not see a write that adds the record. */
function withRecord(config: ControllerConfig, owner: Stored, child: Stored): Stored {
  const signature = new Identity(config, { id: undefined, controllers: [] }).signature()
  const record = recordText({
    owner: ownerMark(config.kind, owner.metadata),
    uid: owner.metadata.uid,
    ...signature,
  })
  return {
    ...child,
    metadata: {
      ...child.metadata,
      annotations: { ...child.metadata.annotations, [recordAnnotation]: record },
    },
  }
}
