{{- $config := deepCopy .Values.config }}
{{- with .Values.relabelConfigs }}
{{- $config = set $config "relabel_configs" . }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "wick.metadata" . | nindent 2 }}
data:
  wick.yaml: |
    {{- if $config }}
    {{- toYaml $config | nindent 4 }}
    {{- else }}
    # With no backend, profiles stay on the node. For example:
    # pyroscope:
    #   url: http://pyroscope.monitoring:4040
    {{- end }}
