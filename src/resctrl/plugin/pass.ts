/** Shared by the steps of one retry pass, so that none asks for an RMID where the kernel has refused one. */
export class Pass {
  /** By control group. */
  readonly refused = new Set<string>()
  readonly #eachControlGroup: boolean

  /** On x86 all control groups share the RMIDs. On Arm MPAM each has its own, so a refusal in one says nothing of another. */
  constructor(eachControlGroup = false) {
    this.#eachControlGroup = eachControlGroup
  }

  mayAsk(controlGroup: string): boolean {
    return this.#eachControlGroup ? !this.refused.has(controlGroup) : this.refused.size === 0
  }
}
