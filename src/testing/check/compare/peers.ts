import { fieldNameOf, type Difference } from './differences.js'
import type { FlatState, Mask } from './flatten.js'
import { escaped, withoutNumbers } from './words.js'

const readyPath = 'status.conditions.Ready.status'

/**
 * What objects of one kind share out among themselves, such as ports or a lock. It is learned from undisturbed
 * runs in which they arrive in different orders.
 */
export class SharedOut {
  /** Such as `App:status.port`. */
  readonly fields = new Set<string>()
  /** The order decides which of them is Ready, so each may end as another one did. */
  hasWinner = false
  readonly #places = new Set<string>()

  /** @param anonymous blanks out what tells the objects apart */
  constructor(
    private readonly expected: FlatState,
    private readonly anonymous: Mask,
  ) {}

  learnFrom(other: FlatState, differences: readonly Difference[]): void {
    const swapped = differences.filter((difference) => this.#isSharedAlike(difference, other))
    this.hasWinner ||= swapped.some(({ path }) => path === readyPath)
    for (const difference of this.hasWinner ? differences : swapped) {
      this.#places.add(this.#placeOf(difference))
      this.fields.add([difference.kind, fieldNameOf(difference)].filter(Boolean).join(':'))
    }
  }

  /** Whether the objects have exactly the expected values between them, which random values never do. */
  isSwap(difference: Difference, actual: FlatState): boolean {
    return this.#valuesAt(difference, this.expected).join() === this.#valuesAt(difference, actual).join()
  }

  covers(difference: Difference): boolean {
    return this.#places.has(this.#placeOf(difference))
  }

  explains(difference: Difference, actual: FlatState): boolean {
    const dependsOnWinner = this.hasWinner && difference.path !== readyPath
    return this.covers(difference) && (dependsOnWinner || this.#isSharedAlike(difference, actual))
  }

  /** Whether the objects have the expected values between them, or each has a number of its own as expected. */
  #isSharedAlike(difference: Difference, actual: FlatState): boolean {
    const wanted = this.#valuesAt(difference, this.expected)
    const found = this.#valuesAt(difference, actual)
    const areDistinct = (values: string[]): boolean =>
      values.length > 1 && new Set(values).size === values.length
    const shapes = (values: string[]): string => values.map(withoutNumbers).sort().join()
    return (
      wanted.join() === found.join() ||
      (areDistinct(wanted) && areDistinct(found) && shapes(wanted) === shapes(found))
    )
  }

  #valuesAt(difference: Difference, state: FlatState): string[] {
    const place = this.#placeOf(difference)
    return [...state]
      .flatMap(([key, { fields }]): { key: string; path?: string; value: string }[] =>
        difference.path === undefined
          ? [{ key, value: 'exists' }]
          : [...fields].map(([path, value]) => ({ key, path, value })),
      )
      .filter((field) => this.#placeOf(field) === place)
      .map(({ value }) => this.anonymous(value))
      .sort()
  }

  #placeOf({ key, path }: Pick<Difference, 'key' | 'path'>): string {
    return this.anonymous(`${key} ${path ?? ''}`).replace(/\(\d+\)/g, '')
  }
}

/** Replaces each of these texts where it stands as a whole word. */
export function anonymizing(texts: readonly string[]): Mask {
  const choices = texts
    .filter(Boolean)
    .toSorted((a, b) => b.length - a.length)
    .map(escaped)
  const pattern = new RegExp(`(?<![A-Za-z\\d])(${choices.join('|')})(?![A-Za-z\\d])`, 'g')
  return (text) => text.replace(pattern, 'PEER')
}
