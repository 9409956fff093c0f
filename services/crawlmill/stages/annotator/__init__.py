"""Asks an LLM about documents, or has it rewrite them."""
