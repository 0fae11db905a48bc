/**
 * Work that waits only if a webhook must be called. An async function would give way to other requests at each
 * `await`, whether or not there is anything to wait for.
 */
export type Steps<T> = Generator<Promise<unknown>, T, unknown>

/** `yield* awaited(promise)` is to `Steps` what `await` is to an async function. */
export function* awaited<T>(promise: Promise<T>): Steps<T> {
  return (yield promise) as T
}

/** Returns the result itself, unless the steps have to wait. */
export function run<T>(steps: Steps<T>, step = steps.next()): T | Promise<T> {
  if (step.done) return step.value
  return step.value.then(
    (value) => run(steps, steps.next(value)),
    (error: unknown) => run(steps, steps.throw(error)),
  )
}
