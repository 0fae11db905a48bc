import { PerformanceObserver } from 'node:perf_hooks'
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8'

// V8 lets its space for new objects grow to suit a program that has the machine to itself. Holding it here saves
// a sixth of a controller's memory, at no cost in CPU. With less, requests under way outlive it and fill the heap.
const controllerBytes = 8 * 2 ** 20

/**
 * For commands that run for months. The space's limit is fixed once the process has started, but the factor by
 * which it grows is not, so this sets that to 1 whenever the space is big enough.
 */
export function limitYoungSpace(youngSpaceBytes = controllerBytes): void {
  const chosenByUser = /--(max|min)[-_]semi[-_]space/.test(
    [process.env.NODE_OPTIONS, ...process.execArgv].join(),
  )
  if (chosenByUser) return
  let growing = true
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')
    if (!young || growing === young.space_size < youngSpaceBytes) return
    growing = !growing
    setFlagsFromString(`--semi-space-growth-factor=${growing ? 2 : 1}`)
  }).observe({ type: 'gc' })
}
