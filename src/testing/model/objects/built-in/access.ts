// Roles, their bindings, and the configurations of webhooks.
import { equal } from '../../../../kube/json.js'
import type {
  ClusterRole,
  ClusterRoleBinding,
  ValidatingWebhookConfiguration,
} from '../../../../kube/kinds.js'
import { hasEmptyPartIn } from '../empty-parts.js'
import { checkName, dnsSubdomain, pathSegment } from '../names.js'
import type { Strategy } from '../strategy.js'
import { checkSelector } from './checks.js'

const rbacGroup = 'rbac.authorization.k8s.io'

export const role: Strategy<ClusterRole> = {
  nameRule: pathSegment,
  check({ rules, aggregationRule, metadata }, problems) {
    if (aggregationRule && !aggregationRule.clusterRoleSelectors)
      problems.required(
        'aggregationRule.clusterRoleSelectors',
        'at least one clusterRoleSelector required if aggregationRule is non-nil',
      )
    rules?.forEach(({ verbs, apiGroups, resources, resourceNames, nonResourceURLs }, index) => {
      const field = `rules[${index}]`
      if (!verbs) problems.required(`${field}.verbs`, 'verbs must contain at least one value')
      if (nonResourceURLs) {
        if (metadata.namespace)
          problems.invalid(
            `${field}.nonResourceURLs`,
            nonResourceURLs,
            'namespaced rules cannot apply to non-resource URLs',
          )
        if (apiGroups ?? resources ?? resourceNames)
          problems.invalid(
            `${field}.nonResourceURLs`,
            nonResourceURLs,
            'rules cannot apply to both regular resources and non-resource URLs',
          )
        return
      }
      if (!apiGroups)
        problems.required(`${field}.apiGroups`, 'resource rules must supply at least one api group')
      if (!resources)
        problems.required(`${field}.resources`, 'resource rules must supply at least one resource')
    })
  },
}

export const binding: Strategy<ClusterRoleBinding> = {
  nameRule: pathSegment,
  check({ roleRef, subjects, metadata }, problems, current) {
    const roleKinds = metadata.namespace ? ['Role', 'ClusterRole'] : ['ClusterRole']
    if (roleRef.apiGroup !== rbacGroup)
      problems.unsupported('roleRef.apiGroup', roleRef.apiGroup, [rbacGroup])
    if (!roleKinds.includes(roleRef.kind)) problems.unsupported('roleRef.kind', roleRef.kind, roleKinds)
    if (!roleRef.name) problems.required('roleRef.name')
    subjects?.forEach(({ kind, name, namespace, apiGroup = '' }, index) => {
      const field = `subjects[${index}]`
      const group = kind === 'ServiceAccount' ? '' : rbacGroup
      if (!name) problems.required(`${field}.name`)
      if (!/^(ServiceAccount|User|Group)$/.test(kind))
        return problems.unsupported(`${field}.kind`, kind, ['ServiceAccount', 'User', 'Group'])
      if (apiGroup !== group) problems.unsupported(`${field}.apiGroup`, apiGroup, [group])
      if (kind !== 'ServiceAccount') return
      if (name) checkName(name, dnsSubdomain, `${field}.name`, problems)
      if (!namespace && !metadata.namespace) problems.required(`${field}.namespace`)
    })
    if (current && !equal(roleRef, current.roleRef))
      problems.invalid('roleRef', roleRef, 'cannot change roleRef')
  },
}

export const webhookConfiguration: Strategy<ValidatingWebhookConfiguration> = {
  generation: (object) => [object.webhooks, hasEmptyPartIn(object, 'webhooks')],
  check({ webhooks = [] }, problems) {
    webhooks.forEach((webhook, index) => {
      const { name, clientConfig, timeoutSeconds = 10 } = webhook
      const field = `webhooks[${index}]`
      if (name) checkName(name, dnsSubdomain, `${field}.name`, problems)
      else problems.required(`${field}.name`)
      if (name && name.split('.').length < 3)
        problems.invalid(
          `${field}.name`,
          name,
          'should be a domain with at least three segments separated by dots',
        )
      if (name && webhooks.findIndex((each) => each.name === name) < index)
        problems.duplicate(`${field}.name`, name)
      if (!webhook.sideEffects)
        problems.required(`${field}.sideEffects`, 'must specify one of None, NoneOnDryRun')
      if (!webhook.admissionReviewVersions)
        problems.required(`${field}.admissionReviewVersions`, 'must specify one of v1, v1beta1')
      webhook.admissionReviewVersions?.forEach((version, at, all) => {
        if (all.indexOf(version) < at)
          problems.invalid(`${field}.admissionReviewVersions[${at}]`, version, 'duplicate version')
      })
      if (timeoutSeconds < 1 || timeoutSeconds > 30)
        problems.invalid(
          `${field}.timeoutSeconds`,
          timeoutSeconds,
          'the timeout value must be between 1 and 30 seconds',
        )
      if (!clientConfig.url === !clientConfig.service)
        problems.required(`${field}.clientConfig`, 'exactly one of url or service is required')
      else if (clientConfig.url?.startsWith('https://') === false)
        problems.invalid(
          `${field}.clientConfig.url`,
          clientConfig.url.replace(/:.*/, ''),
          "'https' is the only allowed URL scheme; desired format: https://host[/path]",
        )
      // The server names each of these two for the other.
      if (clientConfig.service?.name === '') problems.required(`${field}.clientConfig.service.namespace`)
      if (clientConfig.service?.namespace === '') problems.required(`${field}.clientConfig.service.name`)
      for (const selector of ['namespaceSelector', 'objectSelector'] as const)
        checkSelector(webhook[selector], `${field}.${selector}`, problems)
      webhook.rules?.forEach((rule, at) => {
        for (const list of ['operations', 'apiGroups', 'apiVersions', 'resources'] as const)
          if (!rule[list]) problems.required(`${field}.rules[${at}].${list}`)
        for (const list of ['apiVersions', 'resources'] as const)
          if (rule[list]?.includes(''))
            problems.required(`${field}.rules[${at}].${list}[${rule[list].indexOf('')}]`)
      })
    })
  },
}
