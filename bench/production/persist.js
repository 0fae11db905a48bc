import { setTimeout as sleep } from 'node:timers/promises'

/** Repeats a request through the soak's outages, for up to two minutes. @template T @param {() => Promise<T>} request */
export async function persist(request) {
  for (let tries = 1; ; tries++) {
    try {
      return await request()
    } catch (error) {
      if (tries === 120) throw error
      await sleep(1000)
    }
  }
}
