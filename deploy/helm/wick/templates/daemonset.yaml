{{- /* The runtime's AppArmor profile forbids reading processes outside containers. */}}
{{- $context := deepCopy .Values.securityContext }}
{{- $hasAppArmorField := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- if and $hasAppArmorField (not $context.appArmorProfile) }}
{{- $context = set $context "appArmorProfile" (dict "type" "Unconfined") }}
{{- end }}
{{- /* Helm merges the default emptyDir into whatever other volume is given. */}}
{{- $data := omit .Values.dataVolume "emptyDir" | default .Values.dataVolume -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "wick.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "wick.selector" . | nindent 6 }}
  updateStrategy:
    {{- toYaml .Values.updateStrategy | nindent 4 }}
  template:
    metadata:
      labels:
        {{- include "wick.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        kubectl.kubernetes.io/default-container: wick
        checksum/config: {{ list .Values.config .Values.relabelConfigs | toJson | sha256sum }}
        {{- if not $hasAppArmorField }}
        container.apparmor.security.beta.kubernetes.io/wick: unconfined
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "wick.serviceAccount" . }}
      hostPID: true
      # A Service named wick would otherwise set WICK_PORT and the like.
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: wick
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | include "wick.text") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --config=/etc/wick/wick.yaml
            - --user=7171
            - --label=node=$(NODE_NAME)
            - "--listen={{ .Values.listen.address }}:{{ .Values.listen.port }}"
            {{- range $key, $value := .Values.labels }}
            - {{ printf "--label=%s=%s" $key (include "wick.text" $value) | quote }}
            {{- end }}
            {{- with include "wick.backendArgs" . }}
            {{- trim . | nindent 12 }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ include "wick.text" . | quote }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: status
              containerPort: {{ .Values.listen.port }}
          startupProbe:
            httpGet: {path: /healthz, port: status}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: status}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: status}
            periodSeconds: 15
            timeoutSeconds: 10
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml $context | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/wick, readOnly: true}
            - {name: data, mountPath: /var/lib/wick}
            {{- range $name, $backend := .Values.backends }}
            {{- if $backend.secret }}
            - {name: {{ $name }}, mountPath: /run/wick/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "wick.name" . }}
        - name: data
          {{- toYaml $data | nindent 10 }}
        {{- range $name, $backend := .Values.backends }}
        {{- with $backend.secret }}
        - name: {{ $name }}
          secret:
            secretName: {{ .name | quote }}
            defaultMode: 256 # 0400
        {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
