import { Counter, Histogram, type Registry } from 'prom-client'
import type { World } from '../../../kube/world.js'
import { timesOf, type OutsideTimes } from '../../define/define-outside.js'
import type { Outside } from '../../define/outside-types.js'
import type { ControllerDeps } from '../../reconcile/deps.js'
import { Account } from './account.js'

const counters = {
  calls: ['Calls of the handlers of outside resources.', 'call', 'result'],
  throttled: ['Reconciles that were put off for the rate of an account, or for its pause.', 'cause'],
  drift: ['Outside resources that were found changed or deleted by someone else.'],
} as const
const readyBuckets = [0.1, 0.5, 1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600]

/** One type of outside resource in one running controller: its settings, its accounts and its metrics. */
export class Service {
  readonly resource: Outside
  readonly times: OutsideTimes
  readonly #world: World
  readonly #registry: Registry
  readonly #labels: { controller: string; resource: string }
  readonly #accounts = new Map<string | undefined, Account>()

  constructor({ config, world, observer }: ControllerDeps, resource: Outside) {
    this.resource = resource
    this.times = timesOf(resource)
    this.#world = world
    this.#registry = observer.registry
    this.#labels = { controller: config.name, resource: resource.name }
    // A series that first appears at 1 shows no increase.
    this.count('drift', {}, 0)
    for (const cause of ['rate', 'pause']) this.count('throttled', { cause }, 0)
  }

  account(name: string | undefined): Account {
    let account = this.#accounts.get(name)
    if (account) return account
    // Tenants may name any number of them.
    if (this.#accounts.size % 1000 === 999)
      for (const [other, { isIdle }] of this.#accounts) if (isIdle) this.#accounts.delete(other)
    this.#accounts.set(name, (account = new Account(this.#world, this.times.intervalMs)))
    return account
  }

  count(what: keyof typeof counters, labels: Record<string, string> = {}, by = 1): void {
    const [help, ...labelNames] = counters[what]
    const options = this.#optionsOf(`${what}_total`, help, labelNames)
    const known = this.#registry.getSingleMetric(options.name)
    const counter = known instanceof Counter ? known : new Counter(options)
    counter.inc({ ...this.#labels, ...labels }, by)
  }

  becameReady(afterMs: number): void {
    const options = this.#optionsOf('time_to_ready_seconds', 'From the first create until it was ready.')
    const known = this.#registry.getSingleMetric(options.name)
    const histogram =
      known instanceof Histogram ? known : new Histogram({ ...options, buckets: readyBuckets })
    histogram.observe(this.#labels, afterMs / 1000)
  }

  #optionsOf(name: string, help: string, more: string[] = []) {
    const labelNames = ['controller', 'resource', ...more]
    return { name: `evenkeel_outside_${name}`, help, labelNames, registers: [this.#registry] }
  }
}
