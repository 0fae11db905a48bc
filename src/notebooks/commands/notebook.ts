import { Command, InvalidArgumentError, Option } from 'commander'
import type { FetchFlags } from './fetch.js'
import type { ValidateFlags } from './validate.js'
import { collect, durationOption, withAccessOptions } from '../../command-line/options.js'

/** `evenkeel notebook`: the validator with no cluster, and the results of its jobs. */
export const notebookCommand = (): Command =>
  new Command('notebook')
    .description('validate Jupyter notebooks')
    .addCommand(validateCommand())
    .addCommand(fetchCommand())

const validateCommand = (): Command =>
  new Command('validate')
    .description(
      'run notebooks with the Python on PATH; exit 0 if all pass, 1 if one fails, 2 if one cannot run',
    )
    .argument('<path...>', 'notebooks, or folders to search for them')
    .option(
      '--golden <path>',
      'a notebook whose saved outputs the run must match; for many notebooks, a folder of them',
    )
    .addOption(
      new Option('--saved-outputs', 'compare each notebook with its own saved outputs').conflicts('golden'),
    )
    .option('--update-golden', 'save the new outputs in the golden copy, unless a cell fails')
    .addOption(
      new Option('--strategy <name>', 'how to compare (default: normalized)').choices([
        'exact',
        'normalized',
      ]),
    )
    .option('--tolerance <number>', 'by how much decimal numbers may differ (default: 1 part in 100,000)')
    .option('--compare-timestamps', 'compare times and durations too, as when they are data')
    .option('--timestamp-pattern <regex>', 'text that is not compared; may be repeated', collect)
    .option(
      '--ignore-output <type>',
      'an output type, stream or MIME type to leave out; may be repeated',
      collect,
    )
    .option('-p, --parameter <name=value>', 'a YAML scalar, or else text; may be repeated', collect)
    .option('--parameters-file <file>', 'parameters as YAML or JSON; may be repeated', collect)
    .option('--kernel <name>', "run under this kernel instead of the notebook's")
    .option('--timeout <duration>', 'for each notebook', '30m')
    .addOption(durationOption('--cell-timeout', 'for each cell (default: none)'))
    .option('--allow-errors', 'let every cell raise, and go on')
    .option('--fail-on-stderr', 'fail a cell that writes to stderr')
    .option('--fail-on-warnings', 'fail a cell that gives a warning')
    .option('--strict', 'both of those; fail if a tagged cell does not raise, or none is compared')
    .option('-j, --jobs <count>', 'how many notebooks run at once (default: one for each CPU)', parseCount)
    .option('-o, --output <path>', 'write the executed notebook to this file; for many notebooks, a folder')
    .option('--html <file>', 'write a page with each cell, and its golden and new outputs')
    .option('--junit <file>', 'write JUnit XML, with a test case for each notebook')
    .option('--json', 'print the report as JSON; for many notebooks, a list')
    .action(async (paths: string[], flags: ValidateFlags) =>
      (await import('./validate.js')).validate(paths, flags),
    )

const fetchCommand = (): Command =>
  withAccessOptions(
    new Command('fetch')
      .description('get the executed notebook of a finished NotebookValidationJob')
      .argument('<job>', "the job's name")
      .option('-n, --namespace <name>', "default: the context's")
      .option('-o, --output <file>', 'default: print it'),
  ).action(async (job: string, flags: FetchFlags) => (await import('./fetch.js')).fetchNotebook(job, flags))

function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Write a whole number above 0.')
  return Number(text)
}
