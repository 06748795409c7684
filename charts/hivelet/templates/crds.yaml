{{- /* The CRDs are templates, because Helm never upgrades the files in crds/. */}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
