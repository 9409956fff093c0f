# One node with no GPU: about 2 cores and 8 GiB.
recipe: {extends: starter, dedup: {memory_mib: 256}}
store: {volume: {size: 10Gi, accessMode: ReadWriteOnce}}
kafka: {storage: {size: 5Gi}, resources: {requests: {cpu: 200m, memory: 1Gi}, limits: {memory: 1Gi}}}
partitions: 2
ingest: {replicas: 1, workers: 1, resources: &small {requests: {cpu: 200m, memory: 700Mi}, limits: {memory: 2Gi}}}
dedup: {resources: *small}
quality: {resources: *small}
domains: {resources: *small}
mixer: {resources: *small}
jobs: {maxGpus: 0, cpu: {resources: {requests: {cpu: 100m, memory: 1Gi}, limits: {memory: 4Gi}}}}
