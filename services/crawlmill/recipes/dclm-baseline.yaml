# DCLM's decisions, defects included, with its own models and lists (a download of about 2.6 GB).
extends: null
read: {drop_http_errors: false, dclm_defects: true}
filters:
  dclm_defects: true
  urls:
    domains:
      files: [hf://datasets/mlfoundations/refinedweb_banned_domains_curated/refinedweb_banned_domains_curated.txt]
    strict_terms:
      files: [https://raw.githubusercontent.com/mlfoundations/dclm/361714bdd60bb9b7f4b2d8354cebbf0dec0c329e/baselines/mappers/banlists/refinedweb_banned_words_strict_reverse_engineered.txt]
    hard_terms:
      files: [https://raw.githubusercontent.com/mlfoundations/dclm/361714bdd60bb9b7f4b2d8354cebbf0dec0c329e/baselines/mappers/banlists/refinedweb_banned_words_hard_reverse_engineered.txt]
    soft_terms:
      files: [https://raw.githubusercontent.com/mlfoundations/dclm/361714bdd60bb9b7f4b2d8354cebbf0dec0c329e/baselines/mappers/banlists/refinedweb_banned_words_soft_reverse_engineered.txt]
  explicit: null
  language:
    model: https://dl.fbaipublicfiles.com/fasttext/supervised-models/lid.176.bin
quality:
  model: hf://mlfoundations/fasttext-oh-eli5@cd8b714a90f2dbcd3b02cf5fc972e5d7c7f4f107/openhermes_reddit_eli5_vs_rw_v2_bigram_200k_train.bin
domains: null
