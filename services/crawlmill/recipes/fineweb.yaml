# FineWeb's filters and masks, as datatrove applies them. Its near-duplicates go in `mix`.
filters:
  cleanup: null
  heuristics: null
  line_edits: null
  steps: [{func: fineweb_gopher_filter}, {func: fineweb_c4_filter}, {func: fineweb_quality_filter}]
dedup: null
