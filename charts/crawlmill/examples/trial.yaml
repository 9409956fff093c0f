# From WARC files to a learnt mixture and a trained model, with no GPU. It needs WARC files in /inputs/crawl,
# and evaluationData with target.jsonl: a few pages of the `text` that the model should be good at.
apiVersion: crawlmill.dev/v1alpha1
kind: Crawl
metadata: {name: pages}
spec: {inputs: [/inputs/crawl]}
---
apiVersion: crawlmill.dev/v1alpha1
kind: Dataset
metadata: {name: best}
spec: {tokens: 20k, shardTokens: 5k, settings: {holdout: 0.05}, parts: 2, after: [pages]}
---
apiVersion: crawlmill.dev/v1alpha1
kind: Dataset
metadata: {name: held-out}
spec: {tokens: 2k, mixture: holdout, settings: {holdout: 0.05}, after: [pages]}
---
apiVersion: crawlmill.dev/v1alpha1
kind: TrainingRun
metadata: {name: tiny}
spec:
  gpus: 0
  nodes: 2
  train: {dataset: best, scale: tiny, settings: {epochs: 4}}
  evaluate: {perplexity: [held-out]}
---
apiVersion: crawlmill.dev/v1alpha1
kind: MixtureSearch
metadata: {name: topics}
spec:
  targets: [target.jsonl]
  tokens: 20k
  scale: tiny
  proxyTokens: 4k
  runs: 8
  candidates: 2k
  gpus: 0
  parallelism: 2
  after: [pages]
---
apiVersion: crawlmill.dev/v1alpha1
kind: Dataset
metadata: {name: learnt}
spec: {tokens: 20k, mixtureFrom: topics, format: npy}
