import { systemClock, type Clock, type Random } from '../observe/clock.js'

/** For a user who calls a public helper with no clock or randomness. The runtime always passes those of its world. */
export const helperDefaults: { clock: Clock; random: Random } = {
  clock: systemClock,
  random: () => Math.random(),
}
