# The release's pods reach each other. Nothing else gets in but the monitoring that is named.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
spec:
  podSelector:
    matchLabels: {{- include "texseg.labels" (list . "") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "texseg.labels" (list . "") | nindent 14 }}
    {{- with .Values.monitoringFrom }}
    - from: {{ toJson . }}
      ports: [{ port: http }]
    {{- end }}
