# Gopher's rules on English pages, as DCLM reads them, and dedup. No text is edited before that.
extends: null
filters: {urls: null, cleanup: null, line_edits: null}
