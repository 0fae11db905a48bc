/** A pod's sandbox, as the runtime describes it. One pod can have several, with one `uid`. */
export interface PodSandbox {
  id: string
  uid: string
  name: string
  namespace: string
  cgroupParent: string
  /** As they were when the sandbox was created. */
  labels?: Readonly<Record<string, string>>
}

/** A container, as the runtime describes it. */
export interface Container {
  id: string
  podSandboxId: string
  cgroupsPath: string
  /** The resctrl control group that the runtime put it in, if any. */
  rdtClass?: string
}

/** Receives the runtime's calls, in order. A call can begin before the previous one has ended. */
export interface NriHandler {
  /** Every current pod and container. It is called once for each connection, after all parts have arrived. */
  synchronize(pods: readonly PodSandbox[], containers: readonly Container[]): Promise<void>
  runPodSandbox(pod: PodSandbox): Promise<void>
  removePodSandbox(pod: PodSandbox): Promise<void>
  startContainer(container: Container, pod?: PodSandbox): Promise<void>
  removeContainer(container: Container): Promise<void>
}
