import { UsageError } from '../../base/usage-error.js'
import type { ClusterConfig } from '../../kube/auth/kubeconfig.js'
import { ApiClient } from '../../kube/client.js'
import { fieldOf, isFields, isList } from '../../kube/json.js'
import { resourceName, type Kind, type KubeObject } from '../../kube/kind.js'
import { Namespace } from '../../kube/kinds.js'
import { connect } from '../../kube/real-world.js'
import type { Send } from '../../kube/send.js'
import { Transport } from '../../kube/transport/transport.js'
import type { Logger } from '../../observe/logger.js'
import type { Controller } from '../../runtime/define/controller-types.js'
import { checkConnection } from '../../runtime/manager/preflight.js'
import { unconfined, type Confinement, type Refusal } from '../../testing/confinement/confinement.js'
import { onePass, type SingleReconcile } from '../../testing/preview/one-pass.js'
import { checkNamespaces } from '../../workloads/names.js'
import { changesIn, type Change } from './changes.js'
import { namingCallers } from './confined.js'
import { PlannedOutside } from './planned-outside.js'
import { PlannedWrites } from './planned-writes.js'

export interface PlanOptions {
  cluster: ClusterConfig
  confinement: Confinement
  /** `KIND/NAME`. Default: every object. */
  object?: string
  /** Default: all. */
  namespaces?: readonly string[]
  log: Logger
}

/** An object whose reconcile did not run to its end, so that more changes may follow. */
export interface Unfinished {
  kind: string
  namespace?: string
  name: string
  why: 'child-not-ready' | 'waiting' | 'failed' | 'error'
  message: string
}

export interface Plan {
  /** How many objects were reconciled. */
  objects: number
  changes: Change[]
  unfinished: Unfinished[]
  refused: Refusal[]
}

/** What one reconcile of each object would do to a real cluster. */
export async function planOf(controllers: readonly Controller[], options: PlanOptions): Promise<Plan> {
  const { cluster, confinement, namespaces, log } = options
  checkNamespaces(namespaces ?? [])
  const wanted = options.object === undefined ? undefined : parseObject(options.object, controllers)
  const { world: real, server } = connect(cluster)
  // The way to the cluster may lead through a proxy, or to whoever renews the credentials.
  const send: Send = (request) => unconfined(() => real.send(request))
  const writes = new PlannedWrites(send)
  const outside = new PlannedOutside()
  const world = { ...real, send: writes.send }
  const client = new ApiClient(new Transport(world, server))
  // A cleanup removes things outside the cluster, and the deployed controller is about to do that anyway.
  const isChosen = ({ metadata }: KubeObject): boolean =>
    !metadata.deletionTimestamp && metadata.name === (wanted?.name ?? metadata.name)
  const shared = { world, server, log, namespaces, isChosen, dryRun: true }
  const passOf = (controller: Controller): Promise<SingleReconcile[]> =>
    confinement.run(`the controller ${controller.name}`, () =>
      onePass(namingCallers(outside.around(controller), confinement), {
        ...shared,
        controllers: controllers.map(({ name }) => name),
      }),
    )
  const passes: SingleReconcile[][] = []
  try {
    await checkConnection(client)
    await refuseMissing(namespaces ?? [], client)
    for (const controller of wanted?.controllers ?? controllers) passes.push(await passOf(controller))
  } finally {
    await server.close()
  }
  const reconciles = passes.flat()
  if (wanted && reconciles.length === 0)
    throw new UsageError(
      `There is no ${options.object} for these controllers. Check its name and its namespace.`,
    )
  return {
    objects: reconciles.length,
    changes: [...outside.changes, ...changesIn(writes.outcomes)],
    unfinished: reconciles.flatMap(unfinishedIn),
    refused: confinement.refusals,
  }
}

/** A misspelt namespace would show no change. Whoever may not read Namespaces is not stopped. */
async function refuseMissing(namespaces: readonly string[], client: ApiClient): Promise<void> {
  for (const name of namespaces)
    if ((await client.get(Namespace, name).catch(() => 'unknown')) === undefined)
      throw new UsageError(`There is no namespace ${name}. Check --watch-namespace.`)
}

function parseObject(text: string, all: readonly Controller[]): { name: string; controllers: Controller[] } {
  const [word = '', name, ...rest] = text.split('/')
  if (!name || rest.length > 0)
    throw new UsageError(`"${text}" does not name an object. Write KIND/NAME, such as greeting/hello.`)
  const controllers = all.filter(({ kind }) => namesOf(kind).includes(word.toLowerCase()))
  if (controllers.length > 0) return { name, controllers }
  throw new UsageError(
    `No controller reconciles "${word}". Use one of: ${all.map(({ kind }) => kind.kind).join(', ')}.`,
  )
}

function namesOf(kind: Kind): unknown[] {
  const definition = fieldOf(kind, 'definition')
  const shortNames = isFields(definition) && isList(definition.shortNames) ? definition.shortNames : []
  return [kind.kind.toLowerCase(), kind.plural, resourceName(kind), ...shortNames]
}

function unfinishedIn({ object, standing, error, stoppedAt, awaitsRollout }: SingleReconcile): Unfinished[] {
  const {
    kind,
    metadata: { namespace, name },
  } = object
  const because = (why: Unfinished['why'], message: string): Unfinished[] => [
    { kind, namespace, name, why, message },
  ]
  if (stoppedAt) return because('child-not-ready', stoppedAt)
  if (error) return because('error', error)
  // A wait for a child's rollout begins only after the user's code has ended.
  if (!standing || standing.state === 'Ready' || awaitsRollout) return []
  return because(standing.state === 'Stalled' ? 'failed' : 'waiting', standing.message)
}
