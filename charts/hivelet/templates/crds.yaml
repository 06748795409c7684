{{- /* Templates, not crds/, because Helm never upgrades that folder. */}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
