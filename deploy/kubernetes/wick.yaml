# wick for kubectl. Set the image and a backend, then: kubectl apply -f wick.yaml
# `make manifests` writes this file from the chart in deploy/helm/wick.
apiVersion: v1
kind: Namespace
metadata:
  name: wick
  labels:
    # hostPID and the capabilities are beyond the baseline level.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: wick
  namespace: "wick"
  labels:
    app.kubernetes.io/name: wick
    app.kubernetes.io/instance: "wick"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: wick
  namespace: "wick"
  labels:
    app.kubernetes.io/name: wick
    app.kubernetes.io/instance: "wick"
data:
  wick.yaml: |
    # With no backend, profiles stay on the node. For example:
    # pyroscope:
    #   url: http://pyroscope.monitoring:4040
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wick
  labels:
    app.kubernetes.io/name: wick
    app.kubernetes.io/instance: "wick"
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wick
  labels:
    app.kubernetes.io/name: wick
    app.kubernetes.io/instance: "wick"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: wick
subjects:
  - kind: ServiceAccount
    name: wick
    namespace: "wick"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: wick
  namespace: "wick"
  labels:
    app.kubernetes.io/name: wick
    app.kubernetes.io/instance: "wick"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: wick
      app.kubernetes.io/instance: "wick"
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: wick
        app.kubernetes.io/instance: "wick"
      annotations:
        kubectl.kubernetes.io/default-container: wick
    spec:
      serviceAccountName: wick
      hostPID: true
      # A Service named wick would otherwise set WICK_PORT and the like.
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      containers:
        - name: wick
          image: "localhost/wick:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - agent
            - --config=/etc/wick/wick.yaml
            - --user=7171
            - --label=node=$(NODE_NAME)
            - "--listen=0.0.0.0:7171"
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: status
              containerPort: 7171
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
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            appArmorProfile:
              type: Unconfined
            capabilities:
              add:
              - BPF
              - PERFMON
              - SYS_PTRACE
              - DAC_READ_SEARCH
              - CHECKPOINT_RESTORE
              - SYSLOG
              - SYS_ADMIN
              - SYS_RESOURCE
              - SETUID
              - SETGID
              drop:
              - ALL
            privileged: false
            readOnlyRootFilesystem: true
            runAsUser: 0
            seLinuxOptions:
              type: spc_t
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/wick, readOnly: true}
            - {name: data, mountPath: /var/lib/wick}
      volumes:
        - name: config
          configMap:
            name: wick
        - name: data
          emptyDir:
            sizeLimit: 2Gi
