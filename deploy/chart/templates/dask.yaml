{{ include "texseg.deployment" (list . "scheduler" 1) }}
          command: [dask, scheduler, --protocol, tls, --port, "8786", --dashboard-address, ":8787"]
          ports:
            - { name: dask, containerPort: 8786 }
            - { name: http, containerPort: 8787 }
          {{- include "texseg.probes" "httpGet: { path: /health, port: http }" | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-scheduler
spec:
  selector: {{- include "texseg.labels" (list . "scheduler") | nindent 4 }}
  ports:
    - { name: dask, port: 8786 }
    - { name: http, port: 8787 }
---
{{ include "texseg.deployment" (list . "worker" .Values.workers) }}
          command:
            - dask
            - worker
            - {{ include "texseg.scheduler" . }}
            - --nthreads=1
            # Dask would take the pod's memory times its share of the node's cores.
            - --memory-limit=$(MEMORY_LIMIT)
            - --dashboard-address=:8787
          env:
            - name: MEMORY_LIMIT
              valueFrom: { resourceFieldRef: { resource: limits.memory } }
          ports:
            - { name: http, containerPort: 8787 }
          {{- include "texseg.probes" "httpGet: { path: /health, port: http }" | nindent 10 }}
