# A wrong recipe would replace the running services with ones that cannot start.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "crawlmill.metadata" (list . "recipe-check") | nindent 2 }}
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
spec:
  backoffLimit: 0
  template:
    spec:
      {{- include "crawlmill.podBasics" (list . .Values.operator false) | nindent 6 }}
      restartPolicy: Never
      automountServiceAccountToken: false
      {{- $models := .Values.volumes.models }}
      volumes: [{{ if $models }}{name: models, persistentVolumeClaim: {claimName: {{ $models }}}}{{ end }}]
      containers:
        - name: check
          image: {{ include "crawlmill.image" (list . false) }}
          {{- include "crawlmill.containerBasics" .Values.operator | nindent 10 }}
          command: [sh, -c, 'printf %s "$RECIPE" | crawlmill recipe check /dev/stdin']
          env: [{name: RECIPE, value: {{ toJson .Values.recipe | replace "$" "$$" | quote }}}]
          volumeMounts: [{{ if $models }}{name: models, mountPath: /models, readOnly: true}{{ end }}]
