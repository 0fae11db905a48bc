/** Shared by the steps of one retry pass, so that none asks for an RMID where the kernel has refused one. */
export class Pass {
  /** By control group. On Arm MPAM each has its own RMIDs, so a refusal in one says nothing of another. */
  readonly refused = new Set<string>()

  mayAsk(controlGroup: string): boolean {
    return !this.refused.has(controlGroup)
  }
}
