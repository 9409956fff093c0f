# WebOrganizer's classifiers and an annotator on GPUs. Also set store.url, hubTokenSecret, and the claims
# volumes.models and volumes.inputs, whose folder evals has the tasks' files.
recipe:
  extends: weborganizer
  annotator:
    questions:
      - share: 0.001
        taxonomy: {name: audience, question: "Who is this page written for?", classes: [Children, Any adult, Experts]}
evaluationData: /inputs/evals
kafka: {mode: strimzi, storage: {size: 500Gi}, resources: {requests: {cpu: "2", memory: 8Gi}, limits: {memory: 8Gi}}}
shards: 8
partitions: 64
ingest: {replicas: 8, resources: {requests: {memory: 6Gi}, limits: {memory: 8Gi}}}
quality: {replicas: 2, resources: {requests: {memory: 2Gi}, limits: {memory: 6Gi}}}
domains: {replicas: 4, gpus: 1, resources: {requests: {cpu: "2", memory: 8Gi}, limits: {memory: 16Gi}}}
mixer: {replicas: 4}
annotator: {replicas: 1}
vllm: {replicas: 1}
jobs: {maxGpus: 32}
monitoring: {enabled: true}
