// The subresources that only pods have.
import { fieldOf, valueAt } from '../../kube/json.js'
import type { Pod } from '../../kube/kinds.js'
import type { Response } from '../../kube/send.js'
import { spendBudget } from './budgets.js'
import { isDryRun, type Call } from './call.js'
import { deleteOne } from './deletion.js'
import { respond } from './encoding.js'
import type { Stored } from './objects/types.js'
import { target } from './read.js'
import { builtInType } from './served.js'
import { badRequest, conflict } from './statuses.js'
import { awaited, type Steps } from './steps.js'
import { secondTime } from '../../kube/time.js'

type StoredPod = Stored & Pod

const created = (): Response =>
  respond({ kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Success', code: 201 }, 201)

function withCondition(
  call: Call,
  pod: StoredPod,
  condition: { type: string; reason?: string; message?: string },
) {
  const others = pod.status?.conditions?.filter(({ type }) => type !== condition.type) ?? []
  const lastTransitionTime = secondTime(call.options.clock.now())
  const conditions = [...others, { ...condition, status: 'True', lastProbeTime: null, lastTransitionTime }]
  return { ...pod, status: { ...pod.status, conditions } }
}

/** A Binding comes to a pod's subresource, or to `bindings` under the pod's name. */
export function bind(given: Call): Response {
  const route = {
    ...given.route,
    name: given.route.name || String(valueAt(given.request.body, ['metadata', 'name'])),
  }
  const call = { ...given, route, resource: 'pods', type: builtInType('pods') }
  const pod = target(call) as StoredPod
  const { name, uid, deletionTimestamp } = pod.metadata
  const refuse = (why: string): Error => conflict({ group: '', plural: 'pods/binding' }, name, why)
  const wantedUid = valueAt(call.request.body, ['metadata', 'uid'])
  const nodeName = valueAt(call.request.body, ['target', 'name'])
  if (typeof nodeName !== 'string') throw badRequest('target.name: Required value')
  if (typeof wantedUid === 'string' && wantedUid !== uid)
    throw conflict(
      call.type,
      name,
      `Precondition failed: UID in precondition: ${wantedUid}, UID in object meta: ${uid}`,
    )
  if (deletionTimestamp) throw refuse(`pod ${name} is being deleted, cannot be assigned to a host`)
  if (pod.spec?.nodeName) throw refuse(`pod ${name} is already assigned to node "${pod.spec.nodeName}"`)
  if (pod.spec?.schedulingGates?.length) throw refuse(`pod ${name} has non-empty .spec.schedulingGates`)
  const scheduled = withCondition(call, pod, { type: 'PodScheduled' })
  if (!isDryRun(call)) call.store.put(call.type, { ...scheduled, spec: { ...pod.spec, nodeName } })
  return created()
}

export function* evict(call: Call): Steps<Response> {
  const { store, request, route } = call
  const pod = target(call) as StoredPod
  const body = {
    ...(isDryRun(call) && { dryRun: ['All'] }),
    ...(fieldOf(request.body ?? {}, 'deleteOptions') ?? {}),
  }
  const deletion: Call = {
    ...call,
    request: { ...request, method: 'DELETE', body },
    route: { ...route, verb: 'delete' },
  }
  yield* spendBudget(call, pod, isDryRun(deletion))
  // The preconditions must hold before the pod is marked.
  yield* deleteOne({ ...deletion, request: { ...deletion.request, body: { ...body, dryRun: ['All'] } } })
  if (isDryRun(deletion)) return created()
  const why = { reason: 'EvictionByEvictionAPI', message: 'Eviction API: evicting' }
  if (!pod.metadata.deletionTimestamp)
    store.put(call.type, withCondition(call, target(call) as StoredPod, { type: 'DisruptionTarget', ...why }))
  yield* deleteOne({
    ...deletion,
    request: { ...deletion.request, body: { ...body, preconditions: undefined } },
  })
  return created()
}

export function* readLog(call: Call): Steps<Response> {
  const { options, request, route } = call
  const pod = target(call) as StoredPod
  const { name } = pod.metadata
  const { containers = [], initContainers = [], nodeName } = pod.spec ?? {}
  const names = containers.map((each) => each.name)
  const container = route.query.container ?? (names.length === 1 ? names[0] : undefined)
  if (container === undefined)
    throw badRequest(
      `a container name must be specified for pod ${name}, choose one of: [${names.join(' ')}]`,
    )
  if (![...containers, ...initContainers].some((each) => each.name === container))
    throw badRequest(`container ${container} is not valid for pod ${name}`)
  if (!nodeName) return { code: 204, body: '' }
  const body = options.readLog ? yield* awaited(options.readLog(pod, container, route.query)) : ''
  if (!request.onChunk) return { code: 200, body }
  void request.onChunk(Buffer.from(body))
  return { code: 200, body: '' }
}
