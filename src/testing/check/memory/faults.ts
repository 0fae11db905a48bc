// The faults that only a simulation has. Each strikes at a write.
import { controllerOf } from '../../../kube/kind.js'
import { Pod } from '../../../kube/kinds.js'
import type { ModelKubelet } from '../../model/actors/kubelet.js'
import type { ApiServer } from '../../model/api-server.js'
import { faults, type Fault } from '../../proxy/faults.js'
import type { ProxiedRequest } from '../../proxy/request.js'
import { between, oneOf } from '../../random.js'
import { nameOfPlan, type PlannedFault } from '../scenario/plan.js'
import type { Network } from './link.js'
import type { SimulatedProcess } from './manager-process.js'

/** What these faults act on. */
export interface FaultScene {
  readonly network: Network
  readonly server: ApiServer
  readonly pods: ModelKubelet
  readonly processes: ReadonlyMap<number, SimulatedProcess>
  actorsStopUntil: number
  /** When the last freeze or outage ended. */
  troubledUntil: number
  /** From now on a process may end by itself, as when it has lost its Lease. */
  mayFail: boolean
  hasFailedPod: boolean
  touch(request: ProxiedRequest): Promise<void>
}

const asPlanned: Fault = (_, forward) => forward()

export function simulatedFault(scene: FaultScene, planned: PlannedFault, replica: number): Fault {
  const { network, server, pods, processes } = scene
  const { simulation } = network
  const { time } = simulation
  const process = processes.get(replica)
  // Its own numbers, so that it stays the same when other faults are taken away.
  const random = simulation.randomFor(nameOfPlan([planned]))
  /** From 10 ms up to the limit, with short times as likely as long ones. */
  const upTo = (mostMs: number): number => Math.round(10 * (mostMs / 10) ** random())
  const wait = (ms: number) => new Promise<void>((resolve) => time.work(ms, resolve))
  // A Job counts a lost pod as a failure, which rightly changes how the run ends.
  const replaceablePod = () =>
    oneOf(
      random,
      server.store.list(Pod.plural).filter((pod) => {
        const isReplaced = ['ReplicaSet', 'StatefulSet'].includes(controllerOf(pod)?.kind ?? '')
        return isReplaced && pods.started.some(({ metadata }) => metadata.uid === pod.metadata.uid)
      }),
    )

  switch (planned.fault) {
    case 'slow-write':
      return faults.before(() => wait(upTo(30_000)))
    case 'slow-reply':
      return faults.after(() => wait(upTo(30_000)))
    case 'rival-write':
      return faults.before((request) => scene.touch(request))
    case 'failed-read':
      scene.mayFail = true
      if (process) process.failsNextRead = true
      return asPlanned
    case 'silent-watch':
      process?.proxy.silenceWatches()
      return asPlanned
    case 'hand-over':
      process?.shutDown()
      return asPlanned
    case 'frozen-leader': {
      scene.mayFail = true
      const thaw = process?.proxy.freeze() ?? (() => {})
      // Only a successor changes anything meanwhile, so the leader may wake in the middle of that one's work.
      let changesLeft = between(random, 2, 20)
      const cancel = time.connectionClock.after(between(random, 2000, 40_000), wake)
      const unsubscribe = server.store.subscribe(({ resource }) => {
        if (!resource.startsWith('leases') && --changesLeft === 0) wake()
      })
      function wake(): void {
        cancel()
        unsubscribe()
        thaw()
        scene.troubledUntil = time.connectionClock.monotonic()
      }
      return asPlanned
    }
    case 'outage':
      return async (_, forward) => {
        await forward()
        scene.mayFail = network.isServerAway = true
        for (const { proxy } of processes.values()) proxy.cutWatches()
        time.work(upTo(30_000), () => {
          // A server that has restarted has no history to resume a watch from.
          if (random() < 0.5) server.store.compact()
          network.isServerAway = false
          scene.troubledUntil = time.connectionClock.monotonic()
        })
        return { code: 0 }
      }
    case 'late-kubernetes':
      scene.actorsStopUntil = time.connectionClock.monotonic() + upTo(40_000)
      return asPlanned
    case 'unready-pod': {
      const pod = replaceablePod()
      scene.hasFailedPod ||= pod !== undefined
      const setReady = (ready: boolean) => pod && pods.inBackground(pods.setReady(pod, ready).catch(() => {}))
      setReady(false)
      time.work(upTo(30_000), () => setReady(true))
      return asPlanned
    }
    case 'evicted-pod': {
      const pod = replaceablePod()
      scene.hasFailedPod ||= pod !== undefined
      if (pod) pods.inBackground(pods.evict(pod))
      return asPlanned
    }
    default:
      throw new Error(`${planned.fault} does not strike at a write`)
  }
}
