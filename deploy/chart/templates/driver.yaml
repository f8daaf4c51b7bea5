apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Release.Name }}-segment
spec:
  schedule: {{ .Values.schedule | quote }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 2 # another try does only what is left
      template:
        metadata:
          labels: {{- include "texseg.labels" (list . "driver") | nindent 12 }}
        spec:
          restartPolicy: Never
          {{- include "texseg.pod" (list . "driver") | nindent 10 }}
              command:
                - texseg
                - segment
                - {{ required "set input to the archive's s3:// URL" .Values.input | quote }}
                - --output
                - {{ required "set store to an s3:// URL" .Values.store | quote }}
                - --scheduler={{ include "texseg.scheduler" . }}
                {{- range .Values.options }}
                - {{ quote . }}
                {{- end }}
