# DCLM's steps 6, 7 and 10 to 26 exactly, for comparing rules. No other filter, dedup or classifier.
extends: null
read: {drop_http_errors: false}
filters: {urls: null, explicit: null, language: null, dclm_defects: true}
dedup: null
quality: null
domains: null
