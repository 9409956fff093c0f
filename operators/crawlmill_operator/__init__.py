"""Turns Kubernetes resources into Jobs that run Crawlmill's command line. It knows nothing of curation."""
