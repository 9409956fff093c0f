# WebOrganizer's classifiers and an annotator on GPUs. Set store.url and hubTokenSecret too.
recipe: {extends: weborganizer}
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
