# DCLM's models and lists with its defects fixed, masked addresses, and WebOrganizer's classifiers. For GPUs.
extends: dclm-baseline
read: {drop_http_errors: true, dclm_defects: false}
filters: {dclm_defects: false, explicit: {}, personal_data: {}}
domains:
  topic: hf://WebOrganizer/TopicClassifier@8d158c9d514cdc21a7c8e9bd94e5dc483d49e024
  format: hf://WebOrganizer/FormatClassifier@67e7104a18a512a9ade9e03dca0cbf36eb977f3d
