{{- $worker := .Values.worker }}
{{- $config := toJson (dict "sandbox" $worker.sandbox) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "brevi.labels" . | nindent 4 }}
data:
  config.json: {{ quote $config }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "brevi.labels" . | nindent 4 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ $worker.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "brevi.labels" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: {{- include "brevi.labels" . | nindent 8 }}
        app.kubernetes.io/component: worker
      annotations:
        checksum/config: {{ sha256sum $config }}  # a file mounted by subPath is never updated, so replace the pod
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"  # it would not wait for the drain
    spec:
      {{- include "brevi.pod" . | nindent 6 }}
      {{- with $worker.pod }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      hostUsers: false  # a user namespace of its own, which procMount requires
      terminationGracePeriodSeconds: {{ add (mul $worker.drainMinutes 60) 60 }}  # the drain, and time to hand back
      containers:
        - name: worker
          image: {{ $worker.image | default (include "brevi.image" .) | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - brevi-worker
            - --host={{ include "brevi.fleetUrl" . }}
            - --concurrency={{ $worker.concurrency }}
            - --drain-minutes={{ $worker.drainMinutes }}
          env:
            - {name: HOME, value: /home/brevi}
            - {name: BREVI_HOME, value: /var/lib/brevi}
            - {name: BREVI_LOG_FORMAT, value: json}
            - name: BREVI_POOL_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote $worker.secretName }}, key: BREVI_POOL_TOKEN}
            {{- range $worker.env }}
            - {{ toJson . }}
            {{- end }}
          resources: {{ toJson $worker.resources }}
          securityContext:
            {{- include "brevi.confinement" . | nindent 12 }}
            # The kernel gives a sandbox a /proc of its own only if no part of the container's is covered.
            procMount: Unmasked
            # The default filter refuses new namespaces, mount and pivot_root.
            seccompProfile: {{ toJson $worker.seccompProfile }}
            # The default profile refuses mount.
            appArmorProfile: {{ toJson $worker.appArmorProfile }}
          volumeMounts:
            - {name: home, mountPath: /home/brevi}
            - {name: state, mountPath: /var/lib/brevi}
            - {name: config, mountPath: /var/lib/brevi/config.json, subPath: config.json, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: state, emptyDir: {sizeLimit: {{ quote $worker.disk }}}}
        - {name: config, configMap: {name: {{ .Release.Name }}-worker}}
        - {name: tmp, emptyDir: {}}
