import type { ManagedFieldsEntry } from '../../kube/kind.js'
import { readWhole } from './reads.js'
import type { ClientScope, Stored } from './scope.js'
import { addressIn, differsFrom, write } from './write.js'

/** Replaces an object's `managedFields`, unless `edit` gives `undefined`. The cache has too few, so this reads. */
export function editManagedFields(
  scope: ClientScope,
  { kind, object }: Stored,
  edit: (entries: ManagedFieldsEntry[]) => ManagedFieldsEntry[] | undefined,
): Promise<void> {
  const { client, fieldManager } = scope
  const address = addressIn(object)
  return write(scope, { kind, address, operation: 'apply' }, async (attempt) => {
    const { managedFields: entries = [], resourceVersion } = (await readWhole(scope, kind, object)).metadata
    const managedFields = edit(entries)
    if (!managedFields) return
    const request = client.patch(
      kind,
      address,
      { metadata: { resourceVersion, managedFields } },
      { fieldManager },
    )
    await attempt.send(request, differsFrom({ resourceVersion }), 'read')
  })
}
