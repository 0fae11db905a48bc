import { once } from 'node:events'
import { createConnection } from 'node:net'
import { join } from 'node:path'
import { messageOf } from '../../observe/index.js'
import { ifMissing } from '../errors.js'
import { openCgroups } from '../kernel/cgroups.js'
import { systemFiles } from '../kernel/file-system.js'
import { openResctrl } from '../kernel/resctrl.js'
import { describeFailure, socketPath } from '../nri/connection.js'
import type { ResctrlAgentOptions } from './agent.js'

/** One thing that the agent needs of its node. */
export interface NodeCheck {
  name: 'NRI' | 'resctrl' | 'monitoring' | 'cgroups'
  ok: boolean
  /** What was found, or what to change. */
  message: string
}

/**
 * Says whether this node has all that the agent needs. It changes nothing, and never mounts resctrl.
 *
 * @example
 * const problems = (await checkNode()).filter(({ ok }) => !ok)
 */
export async function checkNode(
  options: Pick<ResctrlAgentOptions, 'nriSocket' | 'resctrlRoot' | 'cgroupRoot' | 'fileSystem'> = {},
): Promise<NodeCheck[]> {
  const { fileSystem = systemFiles } = options
  const resctrl = openResctrl({ root: options.resctrlRoot, fileSystem })

  async function monitoring(): Promise<string> {
    const found = await resctrl.catch(() => undefined)
    if (!found) throw new Error('It cannot be checked until resctrl is in order.')
    const features = await fileSystem
      .readFile(join(found.root, 'info/L3_MON/mon_features'))
      .catch(ifMissing(''))
    const events = features.match(/^(llc_occupancy|mbm_total_bytes|mbm_local_bytes)$/gm)
    if (!events)
      throw new Error(
        "resctrl reports neither cache occupancy nor bandwidth. Check the firmware's settings and the kernel's rdt= flag.",
      )
    return `${events.join(', ')}; at most ${(await found.groupLimit()) ?? 'an unknown number of'} groups`
  }

  return Promise.all([
    check('NRI', nri(options.nriSocket)),
    check(
      'resctrl',
      resctrl.then(({ root }) => `mounted and writable at ${root}`),
    ),
    check('monitoring', monitoring()),
    check(
      'cgroups',
      openCgroups({ root: options.cgroupRoot, fileSystem }).then(() => 'readable'),
    ),
  ])
}

const check = (name: NodeCheck['name'], finding: Promise<string>): Promise<NodeCheck> =>
  finding.then(
    (message) => ({ name, ok: true, message }),
    (error: unknown) => ({ name, ok: false, message: messageOf(error) }),
  )

/** It does not register, since that would make the runtime send a snapshot and wait for the answer. */
async function nri(given: string | undefined): Promise<string> {
  const path = socketPath(given)
  const socket = createConnection({ path })
  try {
    await once(socket, 'connect')
    return `the socket ${path} accepts connections`
  } catch (cause) {
    throw new Error(describeFailure(cause, path), { cause })
  } finally {
    socket.destroy()
  }
}
