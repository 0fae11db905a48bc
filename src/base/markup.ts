/** HTML or XML that is safe to put in a page as it is. Only {@link markup} makes it. */
class Markup {
  constructor(readonly text: string) {}
}
export type { Markup }

type Content = Markup | string | number | false | undefined | readonly Content[]

/** A template in which every value is escaped, unless it came from this template too. */
export function markup(parts: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(parts.map((part, at) => part + textOf(values[at])).join(''))
}

function textOf(content: Content): string {
  if (content === undefined || content === false) return ''
  if (content instanceof Markup) return content.text
  if (typeof content === 'object') return content.map(textOf).join('')
  return (
    String(content)
      .toWellFormed()
      // XML has no way to write these, even escaped.
      .replace(/[^\P{Cc}\t\n\r]|[\uFFFE\uFFFF]/gu, '\uFFFD')
      .replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
  )
}
