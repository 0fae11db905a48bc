import { sleep, type Clock } from '../../../observe/clock.js'
import { timesOf } from '../../../runtime/define/define-outside.js'
import { differingFields } from '../../../runtime/define/outside-differences.js'
import type { Outside, OutsideCall } from '../../../runtime/define/outside-types.js'

type Look = 'find' | 'read'
type Shows = (result: unknown) => boolean

const betweenLooksMs = 100
// Most calls that throw have changed nothing, and no look would ever show them.
const longestAfterThrowMs = 5000

const exists: Shows = (result) => result !== undefined && result !== null
const isGone: Shows = (result) => !exists(result)

/**
 * On a real server the controllers' clock stands still, so no `readsLag` or `rate` would ever pass, and a service lags
 * in real time. So here a look is repeated until it shows the last change, and the runtime is told that nothing lags.
 */
export class RealLag {
  readonly #clock: Clock
  /** By look and token. It outlives the controllers' processes. */
  readonly #awaited = new Map<string, { shows: Shows; until: number }>()

  constructor(clock: Clock) {
    this.#clock = clock
  }

  around(resource: Outside): Outside {
    const { lagMs } = timesOf(resource)
    const change = async <T>(
      { token }: OutsideCall,
      looks: [Look, Shows][],
      make: () => T | PromiseLike<T>,
    ) => {
      const expect = (ms: number): void => {
        const until = this.#clock.monotonic() + ms
        for (const [look, shows] of looks) this.#awaited.set(`${look} ${token}`, { shows, until })
      }
      // The process may crash during the call.
      expect(lagMs)
      try {
        const result = await make()
        expect(lagMs)
        return result
      } catch (error) {
        expect(Math.min(lagMs, longestAfterThrowMs))
        throw error
      }
    }
    const both = (shows: Shows): [Look, Shows][] => [
      ['find', shows],
      ['read', shows],
    ]
    const matches =
      (desired: unknown): Shows =>
      (observed) =>
        exists(observed) && (resource.matches?.(desired, observed) ?? !differingFields(desired, observed))
    return {
      ...resource,
      readsLag: 0,
      rate: undefined,
      create: (desired, call) => change(call, both(exists), () => resource.create(desired, call)),
      update:
        resource.update &&
        ((id, desired, call) =>
          change(call, [['read', matches(desired)]], () => resource.update?.(id, desired, call))),
      delete: (id, call) => change(call, both(isGone), () => resource.delete(id, call)),
      find: resource.find && ((call) => this.#look('find', call, () => resource.find?.(call))),
      read: (id, call) => this.#look('read', call, () => resource.read(id, call)),
    }
  }

  async #look<T>(look: Look, { token, signal }: OutsideCall, make: () => T | PromiseLike<T>): Promise<T> {
    const name = `${look} ${token}`
    for (;;) {
      const awaited = this.#awaited.get(name)
      const isLate = !awaited || this.#clock.monotonic() >= awaited.until
      const result = await make()
      if (isLate || awaited.shows(result)) {
        this.#awaited.delete(name)
        return result
      }
      await sleep(this.#clock, betweenLooksMs, { signal })
    }
  }
}
