// A pod's image changes in place, and the pod stays Ready while the old container stops.
import { isFields, own, type Fields } from '../kube/json.js'
import type { Manifest } from '../kube/kind.js'
import type { Container, ContainerStatus, Pod } from '../kube/kinds.js'

/**
 * On a pod whose images have been changed, it maps the id of each container of that time to the image that it was
 * started from. A status cannot say so for certain, since it has any of the names by which the node knows the image.
 */
export const earlierImagesAnnotation = 'evenkeel.dev/earlier-images'

type Containers = Pick<Container, 'name' | 'image'>[]

interface HasContainers extends Manifest {
  spec?: { containers?: Containers; initContainers?: Containers }
}

/** The image of each container, by the container's name. */
export const imagesOf = ({ spec }: HasContainers): Map<string, string | undefined> =>
  new Map(
    [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].map(({ name, image }) => [name, image]),
  )

export const containersOf = ({ status }: Pick<Pod, 'status'>): ContainerStatus[] => [
  ...(status?.initContainerStatuses ?? []),
  ...(status?.containerStatuses ?? []),
]

/** Whether the pod's spec has been edited since it was made. Before Kubernetes 1.33 a pod does not say. */
export const wasEdited = ({ metadata }: Pod): boolean => (metadata.generation ?? 1) > 1

/** The containers that were started from an image that the pod's spec no longer has. */
export function withEarlierImage(pod: Pod): Set<ContainerStatus> {
  const [images, earlier] = [imagesOf(pod), earlierImagesOf(pod)]
  const hasEarlierImage = (container: ContainerStatus): boolean => {
    const wanted = images.get(container.name)
    if (!wanted) return false
    if (earlier && container.containerID) return (own(earlier, container.containerID) ?? wanted) !== wanted
    return wasEdited(pod) && showsImage(container, wanted) === false
  }
  return new Set(containersOf(pod).filter(hasEarlierImage))
}

/** The value of {@link earlierImagesAnnotation} for `pod` once it has the images of `next`, if it needs one. */
export function earlierImagesFor(pod: Pod, next: HasContainers): string | undefined {
  const [before, after] = [imagesOf(pod), imagesOf(next)]
  const isChanged = ({ name }: ContainerStatus): boolean =>
    (after.get(name) ?? before.get(name)) !== before.get(name)
  if (!containersOf(pod).some(isChanged)) return pod.metadata.annotations?.[earlierImagesAnnotation]
  const recorded = earlierImagesOf(pod) ?? {}
  const entries = containersOf(pod).flatMap((container) => {
    const { containerID: id, name } = container
    const [stored = '', wanted = stored] = [before.get(name), after.get(name)]
    // An edit that is undone before the kubelet sees it restarts nothing.
    const isUndone = wasEdited(pod) && showsImage(container, wanted) && !showsImage(container, stored)
    return id ? [[id, own(recorded, id) ?? (isUndone ? wanted : stored)] as const] : []
  })
  return JSON.stringify(Object.fromEntries(entries))
}

function earlierImagesOf({ metadata }: Pod): Fields | undefined {
  try {
    const images: unknown = JSON.parse(metadata.annotations?.[earlierImagesAnnotation] ?? 'null')
    return isFields(images) ? images : undefined
  } catch {
    return undefined
  }
}

/** Whether a container's status names this image, or `undefined` if it names only an id. */
function showsImage({ image = '', imageID = '' }: ContainerStatus, wanted: string): boolean | undefined {
  const [, digest] = wanted.split('@')
  if (digest)
    return imageID.includes('@') ? [image, imageID].some((each) => each.endsWith(digest)) : undefined
  return /^(sha256:|$)|@/.test(image) ? undefined : isNameOf(image, wanted)
}

/** Whether a node may report the image `wanted` as `reported`. It adds a registry and a tag, and drops a digest's tag. */
export function isNameOf(reported: string, wanted: string): boolean {
  const whole = (image: string): string =>
    image.includes('@')
      ? image.replace(/:[^/:@]+@/, '@')
      : `${image}${/:[^/:]+$/.test(image) ? '' : ':latest'}`
  const short = whole(wanted).replace(/^(index\.)?docker\.io\//, '')
  return `/${whole(reported)}`.endsWith(`/${short}`)
}
