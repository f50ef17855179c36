{{- define "wick.name" -}}
{{ ternary .Release.Name (printf "%s-wick" .Release.Name) (contains "wick" .Release.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "wick.selector" -}}
app.kubernetes.io/name: wick
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "wick.labels" -}}
{{ include "wick.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "wick.metadata" -}}
name: {{ include "wick.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "wick.labels" . | nindent 2 }}
{{- end }}

{{- define "wick.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "wick.name" .) }}
{{- end }}

{{/* Helm reads a number in a values file as a float, and would print a long one with an exponent. */}}
{{- define "wick.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{- define "wick.backendArgs" -}}
{{- range $name, $backend := .Values.backends }}
{{- if and $backend (not $backend.url) }}
{{- fail (printf "backends.%s has settings but no server; set backends.%s.url" $name $name) }}
{{- end }}
{{- with $backend.url }}
- {{ printf "--%s=%s" $name . | quote }}
{{- end }}
{{- range $setting, $value := omit $backend "url" "secret" }}
- {{ printf "--%s-%s=%s" $name $setting (include "wick.text" $value) | quote }}
{{- end }}
{{- range $kind, $key := omit ($backend.secret | default dict) "name" }}
- {{ printf "--%s-%s-file=/run/wick/%s/%s" $name $kind $name $key | quote }}
{{- end }}
{{- end }}
{{- end }}
