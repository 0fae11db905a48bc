// Only a conversion may write the annotation of lost fields. A client that replaces an object leaves it out, and
// one that applies a saved file brings an old one.
import type { KubeObject } from '../../../kube/kind.js'
import { lostFieldsAnnotation } from '../conversion/annotation.js'
import type { Change } from './change-types.js'
import type { Decision } from './decide.js'

const annotationOf = (object: string): string =>
  `${object}.metadata.?annotations[?${JSON.stringify(lostFieldsAnnotation)}]`

export const ifLostFieldsDiffer = {
  name: 'evenkeel.dev/lost-fields-differ',
  expression: `${annotationOf('object')} != ${annotationOf('oldObject')}`,
}

export function keepLostFields({ object, old }: Change): Decision {
  const { [lostFieldsAnnotation]: sent, ...others } = object.metadata.annotations ?? {}
  const stored = old?.metadata.annotations?.[lostFieldsAnnotation]
  // If no client wrote it, it comes from a conversion during this request, as for an earlier webhook.
  if (sent === stored || (sent !== undefined && !isWrittenByClient(object))) return {}
  const annotations = stored === undefined ? others : { ...others, [lostFieldsAnnotation]: stored }
  return { mutated: { ...object, metadata: { ...object.metadata, annotations } } }
}

const isWrittenByClient = ({ metadata }: KubeObject): boolean =>
  metadata.managedFields?.some(
    ({ fieldsV1 }) => fieldsV1?.['f:metadata']?.['f:annotations']?.[`f:${lostFieldsAnnotation}`],
  ) ?? true
