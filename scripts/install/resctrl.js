// Builds the Go programs that the resctrl tests talk to: an NRI runtime and a FUSE stand-in for resctrl.
import { createJiti } from 'jiti'

const { buildPeers, peersProblem } = await createJiti(import.meta.url).import(
  '../../test/resctrl/support/peers.ts',
)

if (process.platform === 'linux' && peersProblem()) {
  console.error('Building the Go programs for the resctrl tests…')
  const { status, error, stderr } = buildPeers()
  if (status !== 0) {
    console.error(
      `The tests that need them will be skipped. They need Go 1.24 or later. ${error?.message ?? stderr}`,
    )
    process.exitCode = process.env.CI === 'true' ? 1 : 0
  }
}
