import { PerformanceObserver } from 'node:perf_hooks'
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8'

// With less, requests under way outlive the space for new objects, and fill the rest of the heap.
const controllerBytes = 8 * 2 ** 20

let isLimited = false

/**
 * V8 lets its heap grow to suit a program that has the machine to itself. This holds it close to what is in use, for
 * a process that runs for months. Only the first call counts, and none does if the user has tuned the heap.
 */
export function keepHeapSmall(youngSpaceBytes = controllerBytes): void {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join()
  if (isLimited || /--((max|min)[-_]semi[-_]space|heap[-_]growing)/.test(flags)) return
  isLimited = true
  setFlagsFromString('--heap-growing-percent=20')

  // The young space's limit is fixed once the process has started, but the factor by which it grows is not.
  let growing = true
  new PerformanceObserver(() => {
    const mayDouble = 2 * youngSpaceCapacity() <= youngSpaceBytes
    if (growing === mayDouble) return
    growing = mayDouble
    setFlagsFromString(`--semi-space-growth-factor=${growing ? 2 : 1}`)
  }).observe({ type: 'gc' })
}

/** `space_size` would not do, since it falls after each full collection while the capacity stays. */
function youngSpaceCapacity(): number {
  const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')
  return young ? young.space_used_size + young.space_available_size : 0
}
