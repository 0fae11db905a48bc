import { ControlPlane, controlPlanePrograms } from '../../../../src/testing/cluster/control-plane.js'
import { Keeper } from '../../../../src/testing/cluster/keeper.js'
import { findPrograms } from '../../../../src/testing/programs/find.js'

/** A real API server with no controllers, so that nothing changes an object but the test. */
export async function startBareServer(): Promise<{ kubeconfig: string; stop(): Promise<void> }> {
  const programs = await findPrograms(controlPlanePrograms, { onProgress: () => {} })
  const keeper = await Keeper.start()
  const plane = new ControlPlane(keeper, programs, [])
  plane.startControllerManager = async () => {}
  await plane.start()
  return { kubeconfig: plane.kubeconfig, stop: () => keeper.close() }
}
