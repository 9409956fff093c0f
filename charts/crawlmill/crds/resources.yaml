# Generated from operators/resources.yaml by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crawls.crawlmill.dev}
spec:
  group: crawlmill.dev
  scope: Namespaced
  names:
    kind: Crawl
    plural: crawls
    categories: [crawlmill]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Step, type: string, jsonPath: .status.step}
    - {name: Progress, type: string, jsonPath: .status.progress}
    - {name: Records, type: integer, jsonPath: .status.result.records}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: .status.message, priority: 1}
    schema:
      openAPIV3Schema:
        description: Submits sources to the services, once or as they appear.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - {rule: 'self.metadata.name.matches(''^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$'')', message: 'The name must be up to 40
            small letters, digits and dashes, and begin with a letter.'}
        properties:
          status:
            type: object
            properties:
              phase:
                type: string
                enum: [Waiting, Running, Succeeded, Failed]
              reason: {type: string}
              message: {type: string}
              step: {type: string}
              job: {type: string}
              progress: {type: string}
              failures: {type: integer}
              finishedSteps:
                type: array
                items: {type: string}
              result: {type: object, x-kubernetes-preserve-unknown-fields: true}
              observedGeneration: {type: integer}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
          spec:
            type: object
            required: [inputs]
            x-kubernetes-validations:
            - {rule: self == oldSelf, message: 'A spec cannot change. Delete the resource and apply it again, or use a new
                name.'}
            properties:
              inputs:
                description: Files, folders, globs or URLs, under the chart's allowedInputs.
                type: array
                minItems: 1
                maxItems: 1000
                items: {type: string, minLength: 1, maxLength: 1000}
              watch: {type: boolean, description: 'Go on submitting new files, and never complete.'}
              interval: {type: integer, minimum: 1, description: Seconds between listings.}
              allowDamaged: {type: boolean, description: Complete even if some files are damaged or were given up.}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: datasets.crawlmill.dev}
spec:
  group: crawlmill.dev
  scope: Namespaced
  names:
    kind: Dataset
    plural: datasets
    categories: [crawlmill]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Step, type: string, jsonPath: .status.step}
    - {name: Progress, type: string, jsonPath: .status.progress}
    - {name: Tokens, type: integer, jsonPath: .status.result.tokens}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: .status.message, priority: 1}
    schema:
      openAPIV3Schema:
        description: Cuts a mixture of the pool into the store's dataset of this name.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - {rule: 'self.metadata.name.matches(''^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$'')', message: 'The name must be up to 40
            small letters, digits and dashes, and begin with a letter.'}
        properties:
          status:
            type: object
            properties:
              phase:
                type: string
                enum: [Waiting, Running, Succeeded, Failed]
              reason: {type: string}
              message: {type: string}
              step: {type: string}
              job: {type: string}
              progress: {type: string}
              failures: {type: integer}
              finishedSteps:
                type: array
                items: {type: string}
              result: {type: object, x-kubernetes-preserve-unknown-fields: true}
              observedGeneration: {type: integer}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
          spec:
            type: object
            required: [tokens]
            x-kubernetes-validations:
            - {rule: self == oldSelf, message: 'A spec cannot change. Delete the resource and apply it again, or use a new
                name.'}
            - {rule: '!(has(self.mixture) && has(self.mixtureFrom))', message: Give mixture or mixtureFrom.}
            properties:
              tokens: {x-kubernetes-int-or-string: true, pattern: '^\d[\d_]*(\.\d+)?[kKmMbBtT]?$', description: Such as 200k
                  or 1.5B.}
              mixture: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
              mixtureFrom: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
              settings: {type: object, x-kubernetes-preserve-unknown-fields: true, description: As --set gives them.}
              format:
                type: string
                enum: [webdataset, megatron, npy, parquet, jsonl]
              tokenizer: {type: string, maxLength: 200, pattern: '^\w[\w.-]*/[\w.-]+(@[\w.-]+)?$', description: OWNER/NAME
                  on the hub.}
              sequenceTokens: {x-kubernetes-int-or-string: true, pattern: '^\d[\d_]*(\.\d+)?[kKmMbBtT]?$', description: Such
                  as 200k or 1.5B.}
              shardTokens: {x-kubernetes-int-or-string: true, pattern: '^\d[\d_]*(\.\d+)?[kKmMbBtT]?$', description: Such
                  as 200k or 1.5B.}
              seed: {type: integer, minimum: 0, maximum: 2147483647}
              decontaminate: {type: boolean, description: Against the files in the chart's evaluationData.}
              allowShort: {type: boolean}
              overwrite: {type: boolean}
              parts: {type: integer, minimum: 1, maximum: 1000, default: 1}
              after:
                type: array
                maxItems: 64
                items: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
                description: Crawls that must have completed first.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mixturesearches.crawlmill.dev}
spec:
  group: crawlmill.dev
  scope: Namespaced
  names:
    kind: MixtureSearch
    plural: mixturesearches
    categories: [crawlmill]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Step, type: string, jsonPath: .status.step}
    - {name: Progress, type: string, jsonPath: .status.progress}
    - {name: Spearman, type: number, jsonPath: .status.result.spearman}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: .status.message, priority: 1}
    schema:
      openAPIV3Schema:
        description: Learns a mixture by RegMix, which a Dataset can name in mixtureFrom.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - {rule: 'self.metadata.name.matches(''^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$'')', message: 'The name must be up to 40
            small letters, digits and dashes, and begin with a letter.'}
        properties:
          status:
            type: object
            properties:
              phase:
                type: string
                enum: [Waiting, Running, Succeeded, Failed]
              reason: {type: string}
              message: {type: string}
              step: {type: string}
              job: {type: string}
              progress: {type: string}
              failures: {type: integer}
              finishedSteps:
                type: array
                items: {type: string}
              result: {type: object, x-kubernetes-preserve-unknown-fields: true}
              observedGeneration: {type: integer}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
          spec:
            type: object
            required: [targets, tokens]
            x-kubernetes-validations:
            - {rule: self == oldSelf, message: 'A spec cannot change. Delete the resource and apply it again, or use a new
                name.'}
            properties:
              targets:
                description: Tasks, or JSONL files in the chart's evaluationData.
                type: array
                minItems: 1
                maxItems: 16
                items: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
              tokens: {x-kubernetes-int-or-string: true, pattern: '^\d[\d_]*(\.\d+)?[kKmMbBtT]?$', description: Such as 200k
                  or 1.5B.}
              by:
                type: array
                maxItems: 64
                items: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
              mixture: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
              scale:
                type: string
                enum: [tiny, proxy, 400M-1x, 1B-1x, 3B-1x, 7B-1x, 7B-2x]
              proxyTokens: {x-kubernetes-int-or-string: true, pattern: '^\d[\d_]*(\.\d+)?[kKmMbBtT]?$', description: Such
                  as 200k or 1.5B.}
              settings: {type: object, x-kubernetes-preserve-unknown-fields: true, description: As --set gives them.}
              tokenizer: {type: string, maxLength: 200, pattern: '^\w[\w.-]*/[\w.-]+(@[\w.-]+)?$', description: OWNER/NAME
                  on the hub.}
              runs: {type: integer, minimum: 8, maximum: 2000, default: 128}
              first: {type: integer, minimum: 8}
              regressor:
                type: string
                enum: [gp, lightgbm]
              candidates: {x-kubernetes-int-or-string: true, pattern: '^\d[\d_]*(\.\d+)?[kKmMbBtT]?$', description: Such as
                  200k or 1.5B.}
              seed: {type: integer, minimum: 0, maximum: 2147483647}
              parallelism: {type: integer, minimum: 1, default: 8}
              gpus: {type: integer, minimum: 0, maximum: 1, default: 1, description: For each proxy.}
              after:
                type: array
                maxItems: 64
                items: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
                description: Crawls that must have completed first.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: trainingruns.crawlmill.dev}
spec:
  group: crawlmill.dev
  scope: Namespaced
  names:
    kind: TrainingRun
    plural: trainingruns
    categories: [crawlmill]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Step, type: string, jsonPath: .status.step}
    - {name: Progress, type: string, jsonPath: .status.progress}
    - {name: Loss, type: number, jsonPath: .status.result.loss}
    - {name: Core, type: number, jsonPath: .status.result.coreV2}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: .status.message, priority: 1}
    schema:
      openAPIV3Schema:
        description: Trains a language model and evaluates it, or distils a classifier.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - {rule: 'self.metadata.name.matches(''^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$'')', message: 'The name must be up to 40
            small letters, digits and dashes, and begin with a letter.'}
        properties:
          status:
            type: object
            properties:
              phase:
                type: string
                enum: [Waiting, Running, Succeeded, Failed]
              reason: {type: string}
              message: {type: string}
              step: {type: string}
              job: {type: string}
              progress: {type: string}
              failures: {type: integer}
              finishedSteps:
                type: array
                items: {type: string}
              result: {type: object, x-kubernetes-preserve-unknown-fields: true}
              observedGeneration: {type: integer}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
          spec:
            type: object
            x-kubernetes-validations:
            - {rule: self == oldSelf, message: 'A spec cannot change. Delete the resource and apply it again, or use a new
                name.'}
            - {rule: has(self.train) != has(self.distill), message: Give train or distill.}
            - {rule: '!(has(self.distill) && has(self.evaluate))', message: A distilled classifier grades itself.}
            - {rule: '!has(self.distill) || (has(self.distill.student) && self.distill.student == ''encoder'') || (self.gpus
                == 0 && self.nodes == 1)', message: 'A linear student needs gpus: 0 and one node.'}
            properties:
              gpus: {type: integer, minimum: 0, maximum: 16, default: 1, description: On each node.}
              nodes: {type: integer, minimum: 1, maximum: 256, default: 1}
              after:
                type: array
                maxItems: 64
                items: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
                description: Crawls that must have completed first.
              train:
                type: object
                required: [dataset]
                x-kubernetes-validations:
                - {rule: has(self.scale) || has(self.init), message: Give scale or init.}
                properties:
                  dataset: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
                  scale:
                    type: string
                    enum: [tiny, proxy, 400M-1x, 1B-1x, 3B-1x, 7B-1x, 7B-2x]
                  tokens: {x-kubernetes-int-or-string: true, pattern: '^\d[\d_]*(\.\d+)?[kKmMbBtT]?$', description: Such as
                      200k or 1.5B.}
                  seed: {type: integer, minimum: 0, maximum: 2147483647}
                  settings: {type: object, x-kubernetes-preserve-unknown-fields: true, description: As --set gives them.}
                  init:
                    type: array
                    maxItems: 16
                    items: {type: string, maxLength: 80, pattern: '^[a-z0-9-]+(@\d+)?(=[\d.]+)?$'}
                  coolDown: {type: boolean}
                  microBatch: {type: integer, minimum: 1}
                  parallel:
                    type: string
                    enum: [auto, ddp, fsdp]
                  keepEvery: {type: integer, minimum: 1}
              evaluate:
                type: object
                properties:
                  tasks:
                    type: array
                    maxItems: 64
                    items: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
                  perplexity:
                    type: array
                    maxItems: 64
                    items: {type: string, maxLength: 100, pattern: '^\w[\w.-]*$'}
                  limit: {x-kubernetes-int-or-string: true, pattern: '^\d[\d_]*(\.\d+)?[kKmMbBtT]?$', description: Such as
                      200k or 1.5B.}
              distill:
                type: object
                required: [labels]
                properties:
                  labels:
                    type: array
                    minItems: 1
                    maxItems: 16
                    items: {type: string, maxLength: 150, pattern: '^\w[\w.=-]*$'}
                  refine:
                    type: array
                    minItems: 1
                    maxItems: 16
                    items: {type: string, maxLength: 150, pattern: '^\w[\w.=-]*$'}
                  student:
                    type: string
                    enum: [linear, encoder]
                  base: {type: string, maxLength: 200, pattern: '^\w[\w.-]*/[\w.-]+(@[\w.-]+)?$', description: OWNER/NAME
                      on the hub.}
                  maxTokens: {type: integer, minimum: 16}
                  epochs: {type: integer, minimum: 1}
                  overwrite: {type: boolean, description: 'Replace the model of this name, which no recipe may be using.'}
                  column: {type: string, pattern: '^[a-z][a-z0-9_]{0,39}$', description: Then label the pool under this name.}
