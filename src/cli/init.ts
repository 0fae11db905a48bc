import { Command } from 'commander'

/** `evenkeel init`: a new project. */
export function initCommand(): Command {
  return new Command('init')
    .description('start a project with a controller, a test, a Dockerfile and manifests')
    .argument('<dir>', 'a folder, which is made if need be; no file in it is overwritten')
    .action(init)
}

async function init(folder: string): Promise<void> {
  const { createProject } = await import('./init/project.js')
  const name = await createProject(folder)
  console.log(`Made the project ${name} in ${folder}. Its controller is src/controller.ts. In that folder, run:

  npm install
  npm run dev`)
}
