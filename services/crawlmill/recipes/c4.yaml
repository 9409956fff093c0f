# C4's rules, as DCLM reproduces them. Our explicit-page screen stands for its list of words.
extends: null
filters:
  urls: null
  cleanup: null
  heuristics: null
  line_edits: null
  steps:
    - {func: page_length_filter, length_type: char, max_length: 190000}
    - {func: word_length_modifier}
    - {func: citation_removal_modifier}
    - {func: punctuation_line_modifier, remove_ellipses: true}
    - {func: line_length_modifier, min_length: 5}
    - {func: substring_filter, banlist: lorem ipsum}
    - {func: substring_line_modifier, banlist: javascript}
    - {func: substring_filter, banlist: "{"}
    - func: substring_line_modifier
      banlist: [terms of use, privacy policy, cookie policy, uses cookies, use of cookies, use cookies]
    - {func: within_page_dedup}
    - {func: page_length_filter, length_type: sentence, min_length: 3}
dedup: {urls: normalized, ngram_tokens: 5, threshold: 0.999} # a line goes if all of it was seen before
