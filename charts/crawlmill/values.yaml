# Build the Dockerfile's targets, and push them as REPOSITORY:TAG and REPOSITORY:TAG-gpu.
image: {repository: crawlmill, tag: "", pullSecrets: []} # the chart's appVersion by default

# As in docs/recipes.md. After a change, new sources get the new recipe and begun ones keep theirs.
recipe: {extends: starter}

store:
  url: "" # s3://BUCKET/PREFIX. Without one, the store is on a volume that all Pods mount.
  endpoint: "" # of an S3 server other than AWS's
  region: ""
  credentialsSecret: "" # with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; or annotate the service account
  volume: {claim: "", size: 100Gi, storageClass: "", accessMode: ReadWriteMany} # a claim is made if none is named

# A Crawl may name only what lies under these.
allowedInputs: ["cc://", /inputs]
downloads: 8 # the most at once from the web, and so the most replicas of ingest that such a crawl keeps busy
volumes: {inputs: "", models: ""} # claims, mounted at /inputs (read-only) and /models
evaluationData: "" # the folder with the tasks' files, such as /inputs/evals
hubTokenSecret: "" # with HF_TOKEN, for gated models

kafka:
  mode: bundled # one broker, for trials; or strimzi, whose operator must be there; or external
  storage: {size: 50Gi, storageClass: ""}
  resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 2Gi}}
  image: apache/kafka:4.4.0 # bundled
  nodeSelector: {} # bundled
  replicas: 3 # strimzi
  external:
    bootstrapServers: ""
    securityProtocol: PLAINTEXT # or SSL, SASL_PLAINTEXT, SASL_SSL
    saslMechanism: "" # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512
    username: ""
    passwordSecret: "" # with `password`
    caSecret: "" # with `ca.crt`

# The first install fixes both for the store. docs/sizing.md tells how to choose them.
shards: 1 # of dedup: one replica each
partitions: 16 # the most replicas of any other stage

# Whatever has resources may also have nodeSelector and tolerations, and quality and domains `gpus: 1`.
ingest: {replicas: 2, workers: 4, resources: {requests: {cpu: "4", memory: 3Gi}, limits: {memory: 5Gi}}}
dedup: {resources: {requests: {cpu: "1", memory: 5Gi}, limits: {memory: 6Gi}}} # its filter takes up to 4 GiB
quality: {replicas: 1, resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 3Gi}}}
domains: {replicas: 1, resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 3Gi}}}
mixer: {replicas: 1, resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 3Gi}}}
annotator:
  replicas: 0 # it acts on the recipe's section `annotator`
  resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}
  llm: [] # vLLM servers besides the chart's
  keySecret: "" # with CRAWLMILL_LLM_KEY, for those

vllm:
  replicas: 0
  image: vllm/vllm-openai:v0.32.0
  model: meta-llama/Llama-3.1-8B-Instruct
  gpus: 1
  args: []
  resources: {requests: {cpu: "4", memory: 32Gi}}

operator: {resources: {requests: {cpu: 50m, memory: 256Mi}, limits: {memory: 512Mi}}}
jobs:
  maxGpus: 8 # that one resource may hold at a time
  cpu: {resources: {requests: {cpu: "2", memory: 4Gi}, limits: {memory: 8Gi}}}
  gpu: {resources: {requests: {cpu: "8", memory: 64Gi}}}

serviceAccount: {annotations: {}} # of the services and the Jobs, which have no rights in the cluster
grpcTokenSecret: "" # with CRAWLMILL_TOKEN; a random one is made if none is named
networkPolicy: {enabled: true, grpcFrom: [], metricsFrom: [{namespaceSelector: {}}]} # peers, as a policy lists them

monitoring:
  enabled: false # a ServiceMonitor and the alerts, for the Prometheus operator
  labels: {} # that your Prometheus selects them by
  dashboards: true # a ConfigMap for Grafana's sidecar
keda:
  prometheus: "" # its address switches on scaling by lag, from `replicas` up
  maxReplicas: {ingest: 8, quality: 8, domains: 8, mixer: 8}
  lagPerReplica: {ingest: 2, quality: 200, domains: 200, mixer: 200}
