{{/* Each takes a list of the chart's context and a component's name. */}}

{{- define "texseg.labels" -}}
app.kubernetes.io/name: texseg
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* A pod's spec, which ends within its one container. */}}
{{- define "texseg.pod" -}}
{{- $values := (first .).Values }}
{{- $component := last . -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
volumes:
  - { name: home, emptyDir: {} }
  - { name: tmp, emptyDir: {} }
  {{- if ne $component "metrics" }}
  - name: tls
    secret: { secretName: {{ $values.secrets.tls | quote }}, defaultMode: 288 }
  {{- end }}
containers:
  - name: {{ $component }}
    image: {{ required "set image to one built from deploy/Dockerfile" $values.image | quote }}
    resources: {{ index $values.resources $component | toJson }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: { drop: [ALL] }
    {{- if ne $component "scheduler" }}
    envFrom:
      - secretRef: { name: {{ $values.secrets.environment | quote }} }
    {{- end }}
    volumeMounts:
      - { name: home, mountPath: /home/texseg }
      - { name: tmp, mountPath: /tmp }
      {{- if ne $component "metrics" }}
      - { name: tls, mountPath: /srv/tls, readOnly: true }
      {{- end }}
{{- end }}

{{/* A Deployment, which ends within its container. A third item is the number of replicas. */}}
{{- define "texseg.deployment" -}}
{{- $pod := slice . 0 2 -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ (first .).Release.Name }}-{{ index . 1 }}
spec:
  replicas: {{ last . }}
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- include "texseg.labels" $pod | nindent 6 }}
  template:
    metadata:
      labels: {{- include "texseg.labels" $pod | nindent 8 }}
    spec: {{- include "texseg.pod" $pod | nindent 6 }}
{{- end }}

{{/* The probes of a container, from a check. */}}
{{- define "texseg.probes" -}}
startupProbe: { {{ . }}, periodSeconds: 5, failureThreshold: 36 }
readinessProbe: { {{ . }}, timeoutSeconds: 10 }
livenessProbe: { {{ . }}, timeoutSeconds: 10, periodSeconds: 30, failureThreshold: 10 }
{{- end }}

{{- define "texseg.scheduler" -}}
tls://{{ .Release.Name }}-scheduler:8786
{{- end }}
