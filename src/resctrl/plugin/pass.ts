import { messageOf } from '../../observe/index.js'
import { OutOfRmids, ResctrlError } from '../errors.js'

/** Shared by the steps of one retry pass, so that none asks for an RMID where the kernel has refused one. */
export class Pass {
  /** By control group. On Arm MPAM each has its own RMIDs, so a refusal in one says nothing of another. */
  readonly refused = new Set<string>()
  /** What has gone wrong, other than a lack of RMIDs. */
  readonly errors: ResctrlError[] = []

  fail(error: unknown): void {
    if (error instanceof OutOfRmids) return
    this.errors.push(
      error instanceof ResctrlError ? error : new ResctrlError('Io', messageOf(error), { cause: error }),
    )
  }

  mayAsk(controlGroup: string): boolean {
    return !this.refused.has(controlGroup)
  }
}
