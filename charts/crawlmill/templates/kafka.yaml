{{- $kafka := .Values.kafka }}
{{- if eq $kafka.mode "bundled" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "crawlmill.metadata" (list . "kafka") | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name }}-kafka
  selector:
    matchLabels: {{- include "crawlmill.selector" (list . "kafka") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "crawlmill.selector" (list . "kafka") | nindent 8 }}
    spec:
      {{- include "crawlmill.podBasics" (list . $kafka false) | nindent 6 }}
      automountServiceAccountToken: false
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: kafka
          image: {{ $kafka.image }}
          {{- include "crawlmill.containerBasics" $kafka | nindent 10 }}
          # The image's own scripts write to its root file system.
          command: [sh, -ec]
          args:
            - |
              cat >/tmp/server.properties <<END
              process.roles=broker,controller
              node.id=1
              listeners=PLAINTEXT://:9092,CONTROLLER://127.0.0.1:9093
              advertised.listeners=PLAINTEXT://{{ .Release.Name }}-kafka:9092
              controller.listener.names=CONTROLLER
              controller.quorum.voters=1@127.0.0.1:9093
              log.dirs=/data/kafka
              auto.create.topics.enable=false
              offsets.topic.replication.factor=1
              offsets.topic.num.partitions=4
              offsets.retention.minutes=525600
              END
              set -- -Xmx512m -Dlog4j2.level=WARN -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp '/opt/kafka/libs/*'
              java "$@" kafka.tools.StorageTool format --ignore-formatted -t Y3Jhd2xtaWxsLWJ1bmRsZQ -c /tmp/server.properties
              exec java "$@" kafka.Kafka /tmp/server.properties
          ports: [{name: kafka, containerPort: 9092}]
          startupProbe: {tcpSocket: {port: kafka}, periodSeconds: 2, failureThreshold: 300}
          readinessProbe: {tcpSocket: {port: kafka}}
          livenessProbe: {tcpSocket: {port: kafka}, periodSeconds: 30}
          volumeMounts: [{name: tmp, mountPath: /tmp}, {name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ $kafka.storage.size }}}}
        {{- with $kafka.storage.storageClass }}
        storageClassName: {{ . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "crawlmill.metadata" (list . "kafka") | nindent 2 }}
spec:
  selector: {{- include "crawlmill.selector" (list . "kafka") | nindent 4 }}
  ports: [{name: kafka, port: 9092}]
{{- else if eq $kafka.mode "strimzi" }}
# Both outlast an uninstall, as the store does: it accepts only the topics that it was filled from.
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata:
  name: {{ .Release.Name }}-nodes
  labels: {strimzi.io/cluster: {{ .Release.Name }}}
  annotations: {helm.sh/resource-policy: keep}
spec:
  replicas: {{ int $kafka.replicas }}
  roles: [controller, broker]
  resources: {{ toJson $kafka.resources }}
  template:
    pod:
      securityContext: {runAsNonRoot: true, fsGroup: 1001, seccompProfile: {type: RuntimeDefault}}
      tolerations: {{ $kafka.tolerations | default list | toJson }}
    kafkaContainer:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  storage:
    type: persistent-claim
    size: {{ $kafka.storage.size }}
    {{- with $kafka.storage.storageClass }}
    class: {{ . }}
    {{- end }}
---
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata:
  name: {{ .Release.Name }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  kafka:
    listeners:
      - name: plain
        port: 9092
        type: internal
        tls: false
        networkPolicyPeers:
          - podSelector:
              matchLabels: {{- include "crawlmill.selector" (list . "") | nindent 16 }}
    config:
      auto.create.topics.enable: false
      offsets.topic.replication.factor: {{ min 3 $kafka.replicas }}
      offsets.retention.minutes: 525600
{{- end }}
