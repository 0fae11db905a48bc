// One schedule: some seconds of trouble, then a calm in which every owner must converge, and then their deletion.
import { ApiClient } from '../../../../src/kube/client.js'
import { resourceName } from '../../../../src/kube/kind.js'
import { Transport } from '../../../../src/kube/transport/transport.js'
import { createLogger } from '../../../../src/observe/logger.js'
import { standingOf } from '../../../../src/resource/conditions.js'
import { crdOf } from '../../../../src/resource/crd.js'
import { loadEveryFeature } from '../../../../src/runtime/features/index.js'
import { managerIn } from '../../../../src/runtime/manager/manager.js'
import { outsideAnnotation } from '../../../../src/runtime/ownership/marks.js'
import { labelOf, outsideOf } from '../../../../src/runtime/ownership/outside-record.js'
import { Link, Network } from '../../../../src/testing/check/memory/link.js'
import { worldOf } from '../../../../src/testing/check/memory/manager-process.js'
import { applyWith } from '../../../../src/testing/install.js'
import { ApiServer } from '../../../../src/testing/model/api-server.js'
import type { Fault } from '../../../../src/testing/proxy/faults.js'
import { between, oneOf, randomUuid } from '../../../../src/testing/random.js'
import { Simulation } from '../../../../src/testing/simulation/simulation.js'
import { Cloud, readsLagMs, sizeOf, type Disk } from './cloud.js'
import { isRetained, purposeOf, strategies, Volume, volumeController, type Strategy } from './controller.js'

const address = { url: new URL('https://simulated.invalid'), namespace: 'default' }
const lease = { leaseDuration: '3s', renewDeadline: '2500ms', retryPeriod: '1500ms' }
const [longestStepMs, longestCalmMs] = [5000, 400_000]
const silent = createLogger({ level: 'silent' })
let template: ApiServer | undefined

/** How often each thing has happened, in all schedules so far. */
export const totals: Record<string, number> = {}
const count = (what: string, times = 1) => void (totals[what] = (totals[what] ?? 0) + times)

/** Rejects with what went wrong. `note` is told each event. It needs `allowSimulations`. */
export async function playSchedule(number: number, note?: (line: string) => void): Promise<void> {
  const simulation = (seed: string) => new Simulation({ seed, startTime: Date.UTC(2030, 0), waitsForIoMs: 0 })
  if (!template) {
    await loadEveryFeature()
    const first = simulation('template')
    template = await first.run(() => new Schedule(first, 'find').install())
  }
  const own = simulation(`outside ${number}`)
  await own.run(() => new Schedule(own, strategies[number % 4] ?? 'find', note).play())
}

class Schedule {
  readonly #random
  readonly #server: ApiServer
  readonly #admin: ApiClient
  readonly #network: Network
  readonly #cloud: Cloud
  readonly #links = new Set<Link>()
  readonly #hasElection: boolean
  /** The chance that a write or a call meets a crash, a freeze or a lost reply. */
  #mishapRate = 0
  #starts = 0
  #lives = 0
  /** The owners that were retained when they were deleted, and the disks that someone wanted to adopt. */
  readonly #mayStay = new Set<string>()
  readonly #backups = new Map<string, Volume>()
  /** Owners that are left alone until the calm. */
  readonly #untouched = new Set<string>()

  constructor(
    private readonly simulation: Simulation,
    private readonly strategy: Strategy,
    private readonly log?: (line: string) => void,
  ) {
    const { time } = simulation
    const random = (this.#random = simulation.randomFor('schedule'))
    const options = {
      clock: { ...time.connectionClock, now: time.now },
      random,
      id: () => randomUuid(random),
    }
    this.#server = template?.fork(options) ?? new ApiServer(options)
    const world = worldOf(simulation, 'admin', { send: this.#server.send, enter: (work) => work() })
    this.#admin = new ApiClient(new Transport(world, address), { fieldManager: 'admin' })
    const pace =
      (means: number[], mean = oneOf(random, means) ?? 0) =>
      () =>
        1 + Math.floor(2 * mean * random())
    this.#network = new Network(simulation, {
      hop: pace([0, 5, 40]),
      ofWatch: () => pace([0, 20, 400]),
      ofActor: () => 0,
    })
    this.#cloud = new Cloud(time, random, strategy === 'idempotent', (disk) => this.#onCreate(disk))
    this.#hasElection = random() < 0.3
  }

  async install(): Promise<ApiServer> {
    await applyWith(this.#admin, [crdOf(Volume)])
    return this.#server
  }

  async play(): Promise<void> {
    const random = this.#random
    this.#cloud.add(1)
    this.#server.store.subscribe(({ resource, before, after }) => {
      if (resource === resourceName(Volume)) this.#onWrite(before as Volume, after as Volume)
    })
    this.#start()
    // With no election, two may still overlap, as in a rolling update.
    if (this.#hasElection || random() < 0.15) this.#start()
    this.#mishapRate = 0.25 * random()
    this.#cloud.faultRate = 0.3 * random()
    await this.#create('a')
    const steps = between(random, 1, 5)
    for (let step = 0; step < steps; step++) {
      await this.#sleep(longestStepMs * random() ** 2)
      await this.#act()
    }
    await this.#sleep(1000 * random())

    this.#note('calm')
    this.#mishapRate = this.#cloud.faultRate = 0
    await this.#until('It does not converge', () => this.#owners.every((owner) => this.#hasConverged(owner)))
    for (const { metadata } of this.#owners) await this.#admin.delete(Volume, metadata.name)
    await this.#until('An owner is never deleted', () => this.#owners.length === 0)
    // A frozen process may still have something to do.
    await this.#until('A process stays frozen', () => [...this.#links].every(({ isFrozen }) => !isFrozen))
    await this.#sleep(600)
    const leaked = this.#cloud.live.find((disk) => disk.madeFor && !this.#isExcused(disk))
    if (leaked) throw new Error(`Leaked: ${leaked.id} of ${leaked.madeFor}`)
    count('lost replies of the service', this.#cloud.faults.lostReplies)
    count('429s', this.#cloud.faults.throttled)
  }

  get #owners(): Volume[] {
    return this.#server.store.list(resourceName(Volume)) as Volume[]
  }

  #isExcused({ id, madeFor = '' }: Disk): boolean {
    // While an adopter has the main disk of a restored owner, no reconcile asks for the spare that its backup missed.
    const [name = '', life, key] = madeFor.split(' ')
    const isAdopted = (disk: Disk) => disk.madeFor === `${name} ${life} main` && this.#mayStay.has(disk.id)
    if (key === 'spare' && this.#untouched.has(name) && [...this.#cloud.disks.values()].some(isAdopted))
      return true
    return this.#mayStay.has(id) || this.#mayStay.has(madeFor)
  }

  #hasConverged(owner: Volume): boolean {
    const { spec, status, metadata } = owner
    const { state, reason } = standingOf(owner) ?? {}
    if (metadata.deletionTimestamp) return false
    if (spec.adopt && ['HeldByAnother', 'NotFound'].includes(reason ?? '')) return true
    // After a restore from a backup that has no id, another may adopt the disk first.
    const isTaken = this.#cloud.live.some(
      ({ id, madeFor }) => madeFor === purposeOf(owner) && this.#mayStay.has(id),
    )
    if (reason === 'HeldByAnother' && isTaken) return true
    const spare = this.#cloud.live.find(({ madeFor }) => madeFor === purposeOf(owner, 'spare'))
    const isSpareRight = spec.hasSpare ? sizeOf(spare) === spec.size : !spare || isRetained(owner)
    return state === 'Ready' && sizeOf(this.#cloud.disks.get(status?.id ?? '')) === spec.size && isSpareRight
  }

  #onCreate(disk: Disk): void {
    this.#note(`cloud: made ${disk.id} for ${disk.madeFor}`)
    count('resources')
    const twin = this.#cloud.live.find((other) => other !== disk && other.madeFor === disk.madeFor)
    if (twin) this.#fail(`Made twice: ${twin.id} and ${disk.id} of ${disk.madeFor}`)
  }

  /** `seen` is the owner as it was when this process last wrote it. No process can know of a later edit. */
  #onDelete(id: string, owner: Volume, seen: Volume | undefined): void {
    this.#note(`cloud: ${owner.metadata.name} deletes ${id}`)
    const { madeFor } = this.#cloud.disks.get(id) ?? {}
    const isOwn =
      owner.spec.adopt === id || [purposeOf(owner), purposeOf(owner, 'spare')].includes(madeFor ?? '')
    const user = this.#owners.find(
      ({ metadata, status }) => metadata.name !== owner.metadata.name && status?.id === id,
    )
    const isLive = sizeOf(this.#cloud.disks.get(id)) !== undefined
    if (!isOwn || (user && isLive)) this.#fail(`Deleted while another's: ${id}`)
    if (!seen || isRetained(seen)) this.#fail(`Deleted while retained: ${id}`)
  }

  #onWrite(before: Volume | undefined, after: Volume | undefined): void {
    const last = after ?? before
    if (!last) return
    if (this.log) this.#note(after ? describe(after) : `${last.metadata.name} is gone`)
    // The write that removes the last finalizer is seen as the deletion.
    if (!after && isRetained(last) && last.metadata.finalizers?.length)
      for (const key of ['main', 'spare']) this.#mayStay.add(purposeOf(last, key))
    const id = after?.status?.id
    const sharer = this.#owners.find(
      ({ metadata, status }) => metadata.name !== last.metadata.name && status?.id === id,
    )
    if (id && sharer && sizeOf(this.#cloud.disks.get(id)) !== undefined)
      this.#fail(`Held by two owners: ${id}`)
  }

  #start(): void {
    const { simulation } = this
    const identity = `process-${++this.#starts}`
    const written = new Map<string, Volume | undefined>()
    const restart = (why: string): void => {
      if (!this.#links.delete(link)) return
      this.#note(`${identity}: ${why}`)
      count(why)
      link.cutOff()
      simulation.time.work(1500 * this.#random() ** 3, () => this.#start())
    }
    const mishap = (): void => {
      if (this.#random() >= this.#mishapRate || link.isFrozen) return
      const choice = this.#random()
      if (choice < 0.15) link.enter(() => void manager.stop())
      else if (choice < 0.55 || !this.#hasElection) restart('crashes')
      else {
        this.#note(`${identity}: freezes`)
        count('freezes')
        simulation.time.work(between(this.#random, 500, 10_000), link.freeze())
      }
    }
    const rule: Fault = async (request, forward) => {
      if (request.resource !== Volume.plural || request.verb === 'watch' || request.verb === 'list')
        return forward()
      const choice = this.#random() / this.#mishapRate
      if (choice < 0.15) return { code: 500 }
      if (choice < 0.3) await this.#sleep(1000 * this.#random())
      const wasFree = !this.#owner(request.name)?.metadata.finalizers?.length
      const reply = await forward()
      if (wasFree && this.#owner(request.name)?.metadata.finalizers?.length && choice > 0.8 && choice < 1) {
        count('deletions that pass over a new finalizer')
        await this.#remove(request.name)
      }
      if (reply.code === 200 && request.verb === 'patch') written.set(request.name, this.#owner(request.name))
      if (this.#random() < 0.5) mishap()
      return choice >= 0.3 && choice < 0.5 ? { code: 504 } : reply
    }
    const link = new Link(this.#network, rule, (request) => this.#server.send(request))
    const api = this.#cloud.clientOf({ enter: link.enter, onCall: () => this.#random() < 0.3 && mishap() })
    const controller = volumeController(this.strategy, api, (id, owner) =>
      this.#onDelete(id, owner, written.get(owner.metadata.name)),
    )
    const manager = managerIn(worldOf(simulation, identity, link), address, {
      controllers: [controller],
      leaderElection: this.#hasElection ? { ...lease, identity } : undefined,
      log: silent,
    })
    this.#links.add(link)
    manager.start().catch(() => {})
    manager.stopped.then(
      () => restart('shutdowns'),
      () => restart('lost Leases'),
    )
  }

  #owner(name: string): Volume | undefined {
    return this.#owners.find(({ metadata }) => metadata.name === name)
  }

  async #create(name: string, adopt?: string): Promise<void> {
    if (adopt) this.#mayStay.add(adopt)
    const spec = { life: ++this.#lives, size: 1, hasSpare: this.#random() < 0.3, adopt }
    await this.#admin.create(Volume, { metadata: { name }, spec })
  }

  /** What a user, a backup tool or someone at the service's console does next. */
  async #act(): Promise<void> {
    const [random, admin] = [this.#random, this.#admin]
    const name = oneOf(random, ['a', 'a', 'a', 'a', 'b']) ?? ''
    const owner = this.#owner(name)
    const other = this.#owner(name === 'a' ? 'b' : 'a')
    const disk = oneOf(random, this.#cloud.live)
    const actions: Record<string, () => unknown> = !owner
      ? {
          creations: () => this.#create(name),
          adoptions: () => this.#create(name, other?.status?.id ?? 'disk-1'),
          'contested adoptions': async () => {
            for (const each of [name, 'c']) if (!this.#owner(each)) await this.#create(each, 'disk-1')
          },
          copies: () =>
            other &&
            outsideOf(other).record &&
            admin.create(Volume, {
              ...asRestored(other, name),
              spec: { ...other.spec, life: ++this.#lives },
            }),
        }
      : {
          edits: () => admin.patch(Volume, name, { spec: { size: between(random, 1, 2) } }),
          'spares added or dropped': () =>
            admin.patch(Volume, name, { spec: { hasSpare: !owner.spec.hasSpare } }),
          'changes of retain': () =>
            admin.patch(Volume, name, { metadata: { labels: { retain: `${!isRetained(owner)}` } } }),
          deletions: () => admin.delete(Volume, name),
          'deletions, regretted': async () => {
            await admin.delete(Volume, name)
            await this.#sleep(100 * random())
            await admin.patch(Volume, name, { metadata: { labels: { retain: 'true' } } }).catch(() => {})
          },
          backups: () => this.#backups.set(name, owner),
          restores: () => this.#restore(owner),
          'restores that miss a create': async () => {
            if (this.strategy !== 'find') return
            this.#backups.set(name, owner)
            await admin.patch(Volume, name, { spec: { hasSpare: true } })
            await this.#sleep(1000 * random())
            const now = this.#owner(name)
            if (now) await this.#restore(now)
          },
          'forged ids': () => {
            const text = owner.metadata.annotations?.[outsideAnnotation]?.replaceAll(/disk-\d+/g, 'disk-1')
            return (
              text && admin.patch(Volume, name, { metadata: { annotations: { [outsideAnnotation]: text } } })
            )
          },
          drifts: () => disk && this.#cloud.resize(disk.id, random() < 0.5 ? 9 : undefined),
        }
    const [what, action] = oneOf(random, Object.entries(actions)) ?? []
    if (!what || this.#untouched.has(name)) return
    this.#note(`${name}: ${what}`)
    count(what)
    await action?.()
  }

  /** It keeps the metadata, and loses the status and the uid. Only `find` can make up for a backup's age. */
  async #restore(owner: Volume): Promise<void> {
    const { name, deletionTimestamp } = owner.metadata
    if (deletionTimestamp) return
    const older = this.strategy === 'find' ? this.#backups.get(name) : undefined
    const backup = older?.spec.life === owner.spec.life && outsideOf(older).record ? older : owner
    const labelsIn = (each: Volume) => outsideOf(each).record?.entries.map(labelOf) ?? []
    // A resource that the backup has never heard of is found only if a reconcile asks for it again.
    if (labelsIn(owner).some((label) => !labelsIn(backup).includes(label))) {
      if (!owner.spec.hasSpare || owner.spec.adopt) return
      this.#untouched.add(name)
    }
    await this.#remove(name)
    await this.#admin.create(Volume, { ...asRestored(backup, name), spec: owner.spec })
  }

  async #remove(name: string): Promise<void> {
    await this.#admin.patch(Volume, name, { metadata: { finalizers: null } })
    await this.#admin.delete(Volume, name)
  }

  /** With no `find`, the runtime may ask a person to look. This one does as the message says. */
  async #help(owner: Volume): Promise<void> {
    const { reason, message = '' } = standingOf(owner) ?? {}
    const [, annotation, label] = /(\S+\/forget)=(\S+)$/.exec(message) ?? []
    if (reason !== 'OutcomeUnknown' || !annotation || this.strategy === 'find') return
    await this.#sleep(readsLagMs)
    if (this.#owner(owner.metadata.name) !== owner || owner.metadata.annotations?.[annotation]) return
    count(`requests for a person, with ${this.strategy}`)
    for (const { id, madeFor } of this.#cloud.live)
      if (madeFor === purposeOf(owner, label?.split('/')[1])) this.#cloud.resize(id, undefined)
    await this.#admin.patch(Volume, owner.metadata.name, {
      metadata: { annotations: { [annotation]: label } },
    })
  }

  async #until(problem: string, isDone: () => boolean): Promise<void> {
    const { time } = this.simulation
    for (const end = time.monotonic() + longestCalmMs; !isDone(); await this.#sleep(250)) {
      if (time.monotonic() > end) throw new Error(`${problem}: ${this.#owners.map(describe).join('; ')}`)
      for (const owner of this.#owners) await this.#help(owner)
    }
  }

  #sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.simulation.time.work(ms, resolve))
  }

  #note(line: string): void {
    this.log?.(`${this.simulation.time.monotonic()} ${line}`)
  }

  #fail(problem: string): void {
    this.simulation.fail(new Error(problem))
  }
}

const asRestored = ({ metadata: { labels, annotations, finalizers }, spec }: Volume, name: string) => ({
  metadata: { name, labels, annotations, finalizers },
  spec,
})

function describe(owner: Volume): string {
  const { record, held } = outsideOf(owner)
  const { reason = 'unseen', message = '' } = standingOf(owner) ?? {}
  const entries = record?.entries.map((entry) => `${labelOf(entry)}:${entry.call}`)
  const deleting = owner.metadata.deletionTimestamp ? ', deleting,' : ''
  return `${owner.metadata.name}${deleting} [${entries?.join()}] holds [${held.map(({ id }) => id).join()}] ${reason} ${message}`
}
