import { lastLines } from '../workloads/output.js'

/** Why a checkout has failed. */
export interface CheckoutFailure {
  /** The end of what git said. */
  message: string
  /** Whether trying again cannot help. */
  final: boolean
}

/** The script's own refusal, and a shell's for an image without git. */
const finalExitCodes = [78, 127]
const finalError =
  /couldn't find remote ref|repository .*not found|repository not found|not appear to be a git repository|is this a git repository|repository not exported|host key verification failed/i

/**
 * Classifies a failed checkout by its container's exit code and its termination message or log. Rejected credentials
 * are not final, since they may be in the middle of a rotation.
 *
 * @example
 * const { final, message } = checkoutFailure(terminated.exitCode, terminated.message)
 */
export const checkoutFailure = (exitCode: number, output = ''): CheckoutFailure => ({
  message: lastLines(output) || `exit code ${exitCode}`,
  final: finalExitCodes.includes(exitCode) || finalError.test(output),
})
