import type { KubeObject } from '../../kube/kind.js'
import { isOwnResource } from '../../resource/resource.js'
import type { ControllerConfig } from '../define/define-controller.js'
import { managerPrefix } from '../managed-fields/trim.js'
import type { OwnerRecord } from './record.js'

/** The program that runs a controller. */
export interface Program {
  /** The namespace and name of its Lease, or else its namespace. A plan cannot know it, and stands for any program. */
  id: string | undefined
  controllers: readonly string[]
}

/** Tells the children of one controller from those of others, which may have the same owners and even its name. */
export class Identity {
  readonly name: string
  /** The earlier names that `takeOver` gives. */
  readonly #declaredNames: readonly string[]
  readonly #fieldManager: string
  readonly #program: Program
  readonly #keepsStatus: boolean

  constructor({ name, kind, options, fieldManager }: ControllerConfig, program: Program) {
    this.name = name
    this.#fieldManager = fieldManager
    this.#program = program
    this.#keepsStatus = isOwnResource(kind)
    this.#declaredNames = (options.takeOver?.managers ?? []).flatMap(controllerOfManager)
  }

  /** The fields of a record that name this controller. `stored` is the record that they replace. */
  signature(stored?: OwnerRecord): Pick<OwnerRecord, 'controller' | 'program'> {
    const program = this.#keepsStatus ? undefined : (this.#program.id ?? stored?.program ?? '')
    return { controller: this.name, program }
  }

  /** Whether this controller, in this program, wrote the record. */
  signed(record: OwnerRecord): boolean {
    return record.controller === this.name && record.program === this.signature(record).program
  }

  /** Whether `takeOver` says that this is an earlier name of this controller. */
  wasCalled(controller: string): boolean {
    return this.#declaredNames.includes(controller)
  }

  /** A resource has one controller that keeps its status. But a second one, in another program, would look the same. */
  mayHaveBeenCalled(controller: string): boolean {
    return this.wasCalled(controller) || (this.#keepsStatus && !this.runs(controller))
  }

  /** Whether this controller may have written the record under an earlier name. */
  signedBeforeRename({ controller, program }: OwnerRecord): boolean {
    return program === undefined ? this.mayHaveBeenCalled(controller) : this.wasCalled(controller)
  }

  /** The earlier names under which this controller may have written to an owner, or to any. */
  earlierNames(owner?: KubeObject): readonly string[] {
    let names = this.#declaredNames
    if (!this.#keepsStatus) return names
    for (const { manager = '', fieldsV1 } of owner?.metadata.managedFields ?? []) {
      // Only the controller that keeps a status writes its count of attempts.
      if (manager === this.#fieldManager || !fieldsV1?.['f:status']?.['f:retryCount']) continue
      names = [...names, ...controllerOfManager(manager).filter((name) => !this.runs(name))]
    }
    return names
  }

  /** Whether this program has a controller of that name. */
  runs(controller: string): boolean {
    return this.#program.controllers.includes(controller)
  }
}

const controllerOfManager = (manager: string): string[] =>
  manager.startsWith(managerPrefix) ? [manager.slice(managerPrefix.length)] : []
