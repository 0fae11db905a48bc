// What the objects that earlier releases stored need from this one.
import { scriptText } from '../../git/scripts.js'
import type { KubeObject } from '../../index.js'
import { codeFolder } from './children.js'

/**
 * What a pod or a build needs in its job's ConfigMap besides today's files, if the ConfigMap has to be made again.
 * One of release 0.1.0 clones with a script from there.
 */
export function filesOfEarlierRelease(work: KubeObject | undefined): Record<string, string> {
  // A pod has the command in an init container, and a build in a step.
  const runsScript = JSON.stringify(work ?? {}).includes(`["sh","${codeFolder}/fetch.sh"]`)
  return runsScript ? { 'fetch.sh': scriptText('fetch') } : {}
}
