# A crawl, a mixture that is learnt for MMLU and HellaSwag, and DCLM's 1B-1x on two nodes.
apiVersion: crawlmill.dev/v1alpha1
kind: Crawl
metadata: {name: may-2024}
spec: {inputs: ["cc://CC-MAIN-2024-22"], allowDamaged: true}
---
apiVersion: crawlmill.dev/v1alpha1
kind: MixtureSearch
metadata: {name: for-knowledge}
spec: {targets: [mmlu, hellaswag], tokens: 29B, after: [may-2024]}
---
apiVersion: crawlmill.dev/v1alpha1
kind: Dataset
metadata: {name: knowledge}
spec: {tokens: 29B, mixtureFrom: for-knowledge, parts: 16}
---
apiVersion: crawlmill.dev/v1alpha1
kind: TrainingRun
metadata: {name: one-billion}
spec:
  gpus: 8
  nodes: 2
  train: {dataset: knowledge, scale: 1B-1x}
  evaluate: {tasks: [core, mmlu]}
---
# The recipe's annotator has answered a question named audience.
apiVersion: crawlmill.dev/v1alpha1
kind: TrainingRun
metadata: {name: audience}
spec:
  gpus: 2
  distill: {labels: [audience], student: encoder, column: audience}
  after: [may-2024]
