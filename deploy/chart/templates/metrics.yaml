{{ include "texseg.deployment" (list . "metrics" 1) }}
          command: [texseg, metrics, {{ quote .Values.store }}, --host=0.0.0.0, --port=9464]
          ports:
            - { name: http, containerPort: 9464 }
          {{- include "texseg.probes" "tcpSocket: { port: http }" | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-metrics
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9464"
spec:
  selector: {{- include "texseg.labels" (list . "metrics") | nindent 4 }}
  ports:
    - { name: http, port: 9464 }
