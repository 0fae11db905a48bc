import { stringify } from 'yaml'

/** Objects as one YAML stream. Version 1.1 is what kubectl reads, so text such as `on` gets its quotes. */
export const asYaml = (objects: readonly object[]): string =>
  objects
    .map((object) => stringify(object, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 }))
    .join('---\n')
