// Keeps a federated credential in a cloud account, and puts it again every 15 minutes. Any error but throttling counts as final,
// so after one passing fault of the cloud's API the object is failed and never tried again.
// After: https://github.com/Azure/azure-service-operator/issues/4902
import { defineController, defineResource } from 'evenkeel'
import { z } from 'zod'

const label = z
  .string()
  .max(40)
  .regex(/^[a-z]([-a-z0-9]*[a-z0-9])?$/)
const idOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`
const FederatedCredential = defineResource({
  group: 'identity.example.com',
  version: 'v1',
  kind: 'FederatedCredential',
  spec: z.object({ subject: label, audience: label }),
})

export const apply = [
  {
    apiVersion: 'identity.example.com/v1',
    kind: 'FederatedCredential',
    metadata: { name: 'ci' },
    spec: { subject: 'builder', audience: 'token-exchange' },
  },
]

export function setup() {
  const credentials = new Map()
  const cloud = {
    async put(id, body) {
      credentials.set(id, { ...body })
    },
    async remove(id) {
      credentials.delete(id)
    },
  }
  return { cloud, state: () => Object.fromEntries(credentials) }
}

export const controllers = ({ fakes: { cloud }, repaired }) =>
  defineController(FederatedCredential, {
    resync: 0,
    finalizer: { name: 'identity.example.com/remove', cleanup: (object) => cloud.remove(idOf(object)) },
    async reconcile(object) {
      try {
        await cloud.put(idOf(object), object.spec)
      } catch (error) {
        if (repaired || error.status === 429) throw error
        return { failed: { reason: 'Refused', message: error.message } }
      }
      return { requeueAfter: '15m' }
    },
  })
