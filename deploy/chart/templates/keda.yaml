{{- if .Values.keda.enabled }}
{{- if gt (int .Values.keda.minReplicas) (int .Values.keda.maxReplicas) }}
{{- fail "keda.minReplicas is above keda.maxReplicas." }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "brevi.labels" . | nindent 4 }}
spec:
  secretTargetRef:
    - {parameter: token, name: {{ quote .Values.worker.secretName }}, key: BREVI_DEMAND_TOKEN}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "brevi.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ .Release.Name }}-worker
  minReplicaCount: {{ .Values.keda.minReplicas }}
  maxReplicaCount: {{ .Values.keda.maxReplicas }}
  pollingInterval: {{ .Values.keda.pollingSeconds }}
  cooldownPeriod: {{ .Values.keda.cooldownSeconds }}
  triggers:
    - type: metrics-api
      metricType: AverageValue  # pods = wantedSlots / targetValue, rounded up
      authenticationRef:
        name: {{ .Release.Name }}-worker
      metadata:
        url: {{ include "brevi.fleetUrl" . }}/api/worker/demand
        valueLocation: wantedSlots
        targetValue: {{ quote .Values.worker.concurrency }}
        authMode: bearer
        # KEDA cannot pin the host's own certificate, which is why its token reads three numbers and nothing else.
        unsafeSsl: "true"
{{- end }}
