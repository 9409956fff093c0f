"""The `native` extractor: from the bytes of a page to its main text, in linear time."""
