# The starter's rules for German, without scores or labels, since the built-in models know only English.
filters:
  explicit: null
  language: {keep: de}
  heuristics:
    # The stop words and the two limits are FineWeb 2's for German.
    language: de
    stop_words: [der, und, die, in, von, im, den, des, mit, das, er, dem, als, wurde, für]
    max_mean_word_length: 15
    max_words_without_letter: 0.226
  line_edits:
    language: de
    counter_words: [kommentare, aufrufe, antworten, bewertungen, beiträge, likes, follower, downloads]
    phrases_anywhere: [artikel im warenkorb]
    phrases_at_end: [weiterlesen..., mehr lesen...]
    phrases_at_start: []
quality: null
domains: null
