// Adds a log shipper to each pod that asks for one, and refuses images with no tag.
import { defineAdmission } from 'evenkeel'
import { Pod } from 'evenkeel/kinds'

export default defineAdmission(Pod, {
  name: 'log-shipper',
  operations: ['CREATE'],
  selector: { 'example.com/ship-logs': 'true' },

  mutate(pod) {
    if (!pod.spec) return
    const sidecars = (pod.spec.initContainers ??= [])
    // The API server calls again if a later webhook changes the pod.
    if (sidecars.some(({ name }) => name === 'log-shipper')) return
    sidecars.unshift({ name: 'log-shipper', image: 'example.com/log-shipper:1.4', restartPolicy: 'Always' })
    pod.metadata.annotations = { ...pod.metadata.annotations, 'example.com/log-shipper': 'injected' }
  },

  validate(pod, { warn }) {
    for (const { name, image = '' } of pod.spec?.containers ?? []) {
      if (!/[:@][^/]+$/.test(image)) return `container ${name} needs a tag on its image`
      if (image.endsWith(':latest')) warn(`container ${name} uses the tag latest, which can change`)
    }
  },
})
