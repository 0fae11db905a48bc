// The guarantees of docs/architecture.md, as invariants that are checked at every step of a simulation.
import { keyOf, resourceName } from '../../../src/kube/kind.js'
import { isController } from '../../../src/runtime/define/define-controller.js'
import { Divergence, problem } from '../../../src/testing/check/scenario/problem.js'
import { isWrite, resourceOf } from '../../../src/testing/proxy/request.js'

const versionOf = (object) => Number(object?.metadata.resourceVersion)
const conditionOf = (object, type) => object?.status?.conditions?.find((each) => each.type === type)
const finalizersOf = (object) => object?.metadata.finalizers ?? []

/** How often each guarantee was put to the test, by its number. */
export const checked = new Map<number, number>()

/** For `MemoryBackend`. A breach ends the run with a finding, which is shrunk like any other. */
export function assertGuarantees(run, cluster) {
  const monitor = new Monitor(run, cluster)
  const createProcess = cluster.createProcess.bind(cluster)
  cluster.createProcess = (options) => monitor.watch(options, createProcess)
  const beginStep = run.beginStep.bind(run)
  run.beginStep = (step) => {
    if (step > 0) monitor.atRest()
    beginStep(step)
  }
}

class Monitor {
  /** The calls of `reconcile` and `cleanup` that have not returned. */
  #calls = new Set()
  /** By controller and uid, the newest generation that a reconcile was given. */
  #seen = new Map()
  #cleanedUp = new Set()
  #onError

  constructor(
    private run,
    private cluster,
  ) {
    cluster.server.store.subscribe((change) => this.#onChange(change))
  }

  async watch(options, createProcess) {
    this.#onError = options.onError
    /** `stored` has the versions that this process's writes made, by field manager and uid. */
    const own = { process: undefined, wasFrozen: false, stored: new Map(), needless: new Set() }
    own.process = await createProcess({
      ...options,
      definitions: options.definitions.map((each) => (isController(each) ? this.#watched(each, own) : each)),
      rule: (request, forward) =>
        isWrite(request) && request.name && !request.query.dryRun && request.resource !== 'events'
          ? this.#write(request, own, (send) => options.rule(request, send), forward)
          : options.rule(request, forward),
    })
    const { proxy } = own.process
    const freeze = proxy.freeze.bind(proxy)
    proxy.freeze = () => ((own.wasFrozen = true), freeze())
    return own.process
  }

  atRest() {
    if (this.run.deleting) return
    for (const { name, kind, options } of this.run.supervisor.controllers) {
      if (options.selector || options.paused) continue
      for (const { metadata, status } of this.cluster.server.store.list(
        resourceName(kind),
        this.run.scope.namespace,
      ))
        this.#assert(
          8,
          !metadata.generation ||
            metadata.deletionTimestamp ||
            // An object that waits for a slot is not reconciled.
            (options.limits && status?.observedGeneration === metadata.generation) ||
            this.#seen.get(`${name} ${metadata.uid}`) === metadata.generation,
          `${name} never saw generation ${metadata.generation} of ${metadata.name}`,
        )
    }
  }

  #assert(guarantee, holds, breach) {
    checked.set(guarantee, (checked.get(guarantee) ?? 0) + 1)
    if (!holds) this.#onError(new Divergence([problem('assertion', `Guarantee ${guarantee}: ${breach}`)]))
  }

  #watched(controller, own) {
    const { reconcile, finalizer } = controller.options
    const options = {
      ...controller.options,
      reconcile: (object, ctx) => {
        if (finalizer && (finalizer.when?.(object) ?? true))
          this.#assert(
            5,
            finalizersOf(object).includes(finalizer.name),
            'a reconcile came before the finalizer',
          )
        return this.#call(controller, own, object, ctx, reconcile)
      },
      finalizer: finalizer && {
        ...finalizer,
        cleanup: async (object, ctx) => {
          const result = await this.#call(controller, own, object, ctx, finalizer.cleanup)
          if (!result?.waiting && !result?.failed)
            this.#cleanedUp.add(`${finalizer.name} ${object.metadata.uid}`)
          return result
        },
      },
    }
    return { ...controller, options }
  }

  async #call({ name }, own, object, ctx, code) {
    const { uid, generation } = object.metadata
    const call = { id: `${name} ${keyOf(object.metadata)}`, own, signal: ctx.signal }
    // A process that has crashed, stood still or been told to stop can write no more.
    const mayWrite = ({ own, signal }) => own.process.proxy.isAlive && !own.wasFrozen && !signal.aborted
    const other = [...this.#calls].find((each) => each.id === call.id && mayWrite(each))
    this.#assert(1, !other || !mayWrite(call), `two reconciles of ${call.id} run at once`)
    this.#seen.set(`${name} ${uid}`, Math.max(generation, this.#seen.get(`${name} ${uid}`) ?? 0))

    const before = new Map(own.stored)
    const isFresh = (read) => {
      const written = before.get(`evenkeel/${name} ${read.metadata.uid}`)
      if (written?.owner !== uid && read.metadata.uid !== uid) return
      if (written)
        this.#assert(
          written.wasAnswered ? 2 : 6,
          versionOf(read) >= written.version,
          `${name} read ${read.kind} ${read.metadata.name} as it was before its own write`,
        )
    }
    isFresh(object)
    const get = ctx.get.bind(ctx)
    ctx.get = async (...asked) => {
      const read = await get(...asked)
      if (read) isFresh(read)
      return read
    }
    this.#calls.add(call)
    try {
      return await code(object, ctx)
    } finally {
      this.#calls.delete(call)
    }
  }

  async #write(request, own, sendThroughFaults, forward) {
    const { store } = this.cluster.server
    const stored = () => store.get(resourceOf(request), request.namespace, request.name)
    const holders = store.list('leases.coordination.k8s.io').flatMap(({ spec }) => spec.holderIdentity || [])
    if (this.cluster.replicas > 1)
      this.#assert(
        1,
        holders.includes(own.process.identity),
        `a replica with no Lease writes ${request.path}`,
      )
    let written
    let needless
    const reply = await sendThroughFaults(async () => {
      const before = stored()
      const answer = await forward()
      if (answer.code >= 300 || answer.code === 0 || request.verb === 'delete') return answer
      const after = JSON.parse(answer.body)
      if (versionOf(after) === versionOf(before))
        needless = `${request.path} ${versionOf(after)} ${request.body}`
      else {
        const owner = after.metadata.ownerReferences?.find(({ controller }) => controller)?.uid
        written = { version: versionOf(after), owner }
        own.stored.set(`${request.query.fieldManager} ${after.metadata.uid}`, written)
        this.#onWrite(request, answer.code, before, after)
      }
      return answer
    })
    if (written) written.wasAnswered = reply.code !== 0
    if (reply.code === 200 || reply.code === 201) {
      this.#assert(
        3,
        !own.needless.has(needless),
        `a write that changes nothing is repeated: ${request.path}`,
      )
      if (needless) own.needless.add(needless)
    }
    return reply
  }

  #onWrite(request, code, before, after) {
    const label = `${after.kind} ${after.metadata.name}`
    const isGiven = this.run.scenario.manifests.some(
      ({ kind, metadata }) => kind === after.kind && metadata.name === after.metadata.name,
    )
    const isReconciled = this.run.supervisor.controllers.some(({ kind }) => kind.kind === after.kind)
    if (isGiven && isReconciled) this.#assert(6, code !== 201, `the controller brought ${label} back`)
    if (!before || before.metadata.uid !== after.metadata.uid) return

    const ours = this.run.supervisor.controllers.flatMap(({ options }) => options.finalizer?.name ?? [])
    const others = (object) =>
      finalizersOf(object)
        .filter((each) => each.startsWith('other.'))
        .join()
    if (!ours.includes(others(before)))
      this.#assert(
        5,
        others(before) === others(after),
        `another's finalizer of ${label} was lost or restored`,
      )

    const [was, is] = [before, after].map((object) => conditionOf(object, 'Ready'))
    if (request.subresource === 'status' && JSON.stringify(was) !== JSON.stringify(is))
      this.#assert(
        4,
        after.status.observedGeneration === after.metadata.generation,
        `a result for generation ${after.status.observedGeneration} of ${label} was stored in ${after.metadata.generation}`,
      )
  }

  #onChange({ resource, before, after }) {
    for (const { kind, options } of this.run.supervisor.controllers) {
      if (resourceName(kind) !== resource) continue
      const { finalizer } = options
      const isRemoved = (name) => finalizersOf(before).includes(name) && !finalizersOf(after).includes(name)
      if (finalizer && !finalizer.when && isRemoved(finalizer.name))
        this.#assert(
          5,
          this.#cleanedUp.has(`${finalizer.name} ${before.metadata.uid}`),
          `${finalizer.name} was removed before its cleanup`,
        )
      if (!after || !kind.definition) continue
      const held = ['Ready', 'Reconciling', 'Stalled'].filter(
        (type) => conditionOf(after, type)?.status === 'True',
      )
      const isJudged = after.status?.observedGeneration >= 0
      this.#assert(7, held.length === Number(isJudged), `${after.kind} is ${held.join(' and ') || 'nothing'}`)
    }
  }
}
