import { stringifyJson } from '../../kube/json-text.js'
import { clone, isFields, own } from '../../kube/json.js'
import type { Controller } from '../../runtime/define/controller-types.js'
import type { Outside, OutsideCall } from '../../runtime/define/outside-types.js'
import { labelOf } from '../../runtime/ownership/outside-record.js'
import { unconfined } from '../../testing/confinement/confinement.js'
import { differences, type Change, type FieldChange } from './changes.js'

const newId = '(new)'

/** Lets the reads of outside resources through, and notes each change in place of making it. */
export class PlannedOutside {
  readonly changes: Change[] = []

  around(controller: Controller): Controller {
    const outside = controller.options.outside?.map((resource) => this.#planned(resource))
    return { ...controller, options: { ...controller.options, outside } }
  }

  #planned(resource: Outside): Outside {
    const seen = new Map<string, unknown>()
    const planned = new Map<string, unknown>()
    // What is read of the resources that do not exist yet. They never get ready, so the reconcile ends there.
    const made = new Set<unknown>()
    const isNew = (observed: unknown): boolean => made.has(observed)
    const note = (action: Change['action'], call: OutsideCall, fields: FieldChange[] = []): void => {
      const { namespace, name } = call.owner.metadata
      this.changes.push({
        ...{ action, apiVersion: 'outside', kind: `outside ${resource.name}`, restarts: false },
        ...{ namespace, name: labelOf({ name, key: call.key }) },
        fields: fields.map((field) => withoutSecrets(field, call)),
      })
    }
    return {
      ...resource,
      // One pass cannot wait, so it shows what follows if the reads are right.
      readsLag: 0,
      connect: resource.connect && ((owner, ctx) => unconfined(() => resource.connect?.(owner, ctx))),
      find: resource.find && ((call) => unconfined(() => resource.find?.(call))),
      async read(id, call) {
        if (planned.has(call.token)) return planned.get(call.token)
        return seen.set(call.token, await unconfined(() => resource.read(id, call))).get(call.token)
      },
      create(desired, call) {
        note('create', call, differences(undefined, { desired: clone(desired) }, ''))
        planned.set(call.token, desired)
        made.add(desired)
        return newId
      },
      update:
        resource.update &&
        ((_, desired, call) => {
          const observed = seen.get(call.token)
          const areFields = isFields(desired) && isFields(observed)
          const before = areFields
            ? Object.fromEntries(Object.keys(desired).map((name) => [name, own(observed, name)]))
            : observed
          note('change', call, differences(clone({ desired: before }), clone({ desired }), ''))
          planned.set(call.token, areFields ? { ...observed, ...desired } : desired)
        }),
      delete(_, call) {
        note('delete', call)
        planned.set(call.token, undefined)
      },
      matches:
        resource.matches &&
        ((desired, observed) => isNew(observed) || Boolean(resource.matches?.(desired, observed))),
      ready: (observed) => !isNew(observed) && (resource.ready ? resource.ready(observed) : true),
    }
  }
}

/** Text that the owner itself does not show may have come from a Secret. */
function withoutSecrets(field: FieldChange, { owner }: OutsideCall): FieldChange {
  const shown = stringifyJson(owner)
  const isPlain = (value: unknown): boolean =>
    typeof value === 'object' && value !== null
      ? Object.values(value).every(isPlain)
      : typeof value !== 'string' || shown.includes(JSON.stringify(value))
  const hide = (value: unknown): unknown => (isPlain(value) ? value : '(hidden)')
  return { ...field, before: hide(field.before), after: hide(field.after) }
}
