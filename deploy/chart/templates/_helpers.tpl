{{- define "brevi.labels" -}}
app.kubernetes.io/name: brevi
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "brevi.image" -}}
{{ required "Set image to one built from brevi's Containerfile." .Values.image }}
{{- end }}

{{- define "brevi.fleetUrl" -}}
https://{{ .Release.Name }}-host.{{ .Release.Namespace }}.svc:4410
{{- end }}

{{/* Neither pod calls Kubernetes, and service links would fill the environment with BREVI_ variables. */}}
{{- define "brevi.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch  # or every mount would open brevi's private files to the group
{{- end }}

{{- define "brevi.confinement" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
