{{- /* Here and not in crds/, which Helm would never upgrade. */}}
{{- if .Values.crds.install }}
{{- range include "evenkeel.modules" . | fromYamlArray }}
---
{{ $.Files.Get (printf "generated/%s-crds.yaml" .) }}
{{- end }}
{{- end }}
