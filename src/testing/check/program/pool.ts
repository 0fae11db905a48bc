/** Lends out things that are slow to make. It makes more in the background while borrowers wait. */
export class Pool<T> {
  /** In the order in which they were made. */
  readonly all: T[]
  readonly #lent = new Set<T>()
  readonly #making = new Set<Promise<void>>()
  readonly #waiting: { suits: (item: T) => boolean; resolve: (item: T) => void }[] = []
  #size: number
  #reserve = 0

  /** @param make if it fails, the pool makes do with what it has */
  constructor(
    first: T,
    private readonly options: {
      size: number
      atOnce: number
      make: () => Promise<T>
      onFailure?: (error: unknown) => void
    },
  ) {
    this.all = [first]
    this.#size = options.size
  }

  /** Has this many ready before anyone asks. */
  reserve(count: number): void {
    this.#reserve = count
    this.#serve()
  }

  /** From now on, only the first few are lent. */
  limit(size: number): void {
    this.#size = size
    this.#serve()
  }

  /** @param avoided is lent only if there can be no other */
  async borrow<Result>(use: (item: T) => Promise<Result>, avoided?: T): Promise<Result> {
    const item = await new Promise<T>((resolve) => {
      this.#waiting.push({ suits: (each) => each !== avoided || this.#size === 1, resolve })
      this.#serve()
    })
    try {
      return await use(item)
    } finally {
      this.#lent.delete(item)
      this.#serve()
    }
  }

  /** Makes no more, and resolves to all that were made. */
  async drain(): Promise<T[]> {
    this.#size = 0
    await Promise.all(this.#making)
    return this.all
  }

  #serve(): void {
    for (const waiter of [...this.#waiting]) {
      const item = this.all.slice(0, this.#size).find((each) => !this.#lent.has(each) && waiter.suits(each))
      if (item === undefined) continue
      this.#lent.add(item)
      this.#waiting.splice(this.#waiting.indexOf(waiter), 1)
      waiter.resolve(item)
    }
    const wanted = Math.min(this.#size, Math.max(this.#reserve, this.all.length + this.#waiting.length))
    while (this.all.length + this.#making.size < wanted && this.#making.size < this.options.atOnce)
      this.#makeOne()
  }

  #makeOne(): void {
    const making: Promise<void> = this.options
      .make()
      .then(
        (item) => void this.all.push(item),
        (error: unknown) => {
          this.#size = Math.min(this.#size, this.all.length)
          this.options.onFailure?.(error)
        },
      )
      .finally(() => (this.#making.delete(making), this.#serve()))
    this.#making.add(making)
  }
}
