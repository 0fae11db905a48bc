import { clone, isFields, valueAt } from '../../kube/json.js'
import type { Manifest } from '../../kube/kind.js'
import { earlierImagesAnnotation } from '../../workloads/images.js'
import * as marks from '../ownership/marks.js'

/** These change with no change to the object that has them, and so would restart the pods of a template. */
const isVolatile = (name: string): boolean =>
  [
    marks.recordAnnotation,
    marks.appliedAnnotation,
    marks.createdOnceAnnotation,
    marks.afreshAnnotation,
    marks.outsideAnnotation,
    marks.forgetAnnotation,
    earlierImagesAnnotation,
  ].includes(name) ||
  [marks.replacingPrefix, marks.retainedPrefix, marks.addedFinalizerPrefix].some((prefix) =>
    name.startsWith(prefix),
  )

const isOwnershipMark = (name: string): boolean =>
  isVolatile(name) ||
  [marks.ownerAnnotation, marks.retainAnnotation, marks.jobOwnerAnnotation].includes(name) ||
  name.startsWith(marks.appliedByPrefix)

/** Controllers often pass an owner's annotations on. The runtime's own must not come along, whoever wrote them. */
export function withoutCopiedMarks<M extends Manifest>(manifest: M): M {
  const hasAny = (holder: unknown, test: (name: string) => boolean): boolean =>
    Object.keys(annotationsOf(holder) ?? {}).some(test)
  if (!hasAny(manifest, isOwnershipMark) && !templatesIn(manifest).some((each) => hasAny(each, isVolatile)))
    return manifest
  const copy = clone(manifest)
  const strip = (holder: unknown, test: (name: string) => boolean): void => {
    const annotations = annotationsOf(holder) ?? {}
    for (const name of Object.keys(annotations)) if (test(name)) delete annotations[name]
    const metadata = valueAt(holder, ['metadata'])
    if (isFields(metadata) && Object.keys(annotations).length === 0) delete metadata.annotations
  }
  strip(copy, isOwnershipMark)
  for (const template of templatesIn(copy)) strip(template, isVolatile)
  return copy
}

function annotationsOf(holder: unknown): Record<string, unknown> | undefined {
  const annotations = valueAt(holder, ['metadata', 'annotations'])
  return isFields(annotations) ? annotations : undefined
}

/** A workload's pod template, or a CronJob's Job template and its pod template. */
function templatesIn(holder: unknown): unknown[] {
  const template = valueAt(holder, ['spec', 'template']) ?? valueAt(holder, ['spec', 'jobTemplate'])
  return template === undefined ? [] : [template, ...templatesIn(template)]
}
