import { chmod, mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { createClient } from '../../kube/client.js'
import { PersistentVolume, PersistentVolumeClaim } from '../../kube/kinds.js'
import { createLogger } from '../../observe/index.js'

/** The name that kind and minikube use. As there, it is the default. */
const defaultClass = 'standard'

/** Gives each claim of that class a folder of its own, until the returned function is called. */
export function provisionVolumes(kubeconfig: string, folder: string): () => Promise<void> {
  const log = createLogger({ level: 'warn' })
  const client = createClient({ kubeconfig, log })

  async function provision({
    metadata: { namespace, name, uid },
    spec,
  }: PersistentVolumeClaim): Promise<void> {
    if (!spec || spec.volumeName || (spec.storageClassName ?? defaultClass) !== defaultClass) return
    const path = join(folder, uid)
    await mkdir(path, { recursive: true })
    await chmod(path, 0o777)
    const { accessModes, resources, storageClassName } = spec
    await client.apply(PersistentVolume, {
      metadata: { name: `pvc-${uid}` },
      spec: {
        ...{ storageClassName, accessModes, capacity: resources?.requests, hostPath: { path } },
        claimRef: { namespace, name, uid },
      },
    })
  }

  async function follow(): Promise<void> {
    for await (const event of client.watch(PersistentVolumeClaim))
      if ('object' in event && event.type !== 'DELETED')
        await provision(event.object).catch((error: unknown) =>
          log.warn({ error: String(error) }, 'No volume'),
        )
  }

  // Closing the client ends the watch.
  follow().catch(() => {})
  return () => client.close()
}
