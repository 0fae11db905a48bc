import type { Slot } from './key-states.js'

/** A child was deleted, and the server has not been asked since whether the owner went first. */
export const hasDeletedChild: Slot<true> = {}
