# For a corpus that you have already: dedup remembers its text, and the pool keeps none of it.
filters: null
dedup: {remember_only: true}
quality: null
domains: null
