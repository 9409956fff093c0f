# DCLM's RefinedWeb: its baseline without the quality model, with a few more banned hosts.
extends: dclm-baseline
filters:
  urls:
    domains:
      entries: [arxiv.org, askubuntu.com, courtlistener.com, exporter.nih.gov, github.com, irclogs.ubuntu.com, mathoverflow.net,
        ncbi.nlm.nih.gov, news.ycombinator.com, reddit.com, stackapps.com, stackexchange.com, stackoverflow.com, statmt.org,
        uspto.gov, wikipedia.org]
quality: {model: starter/quality}
domains: {}
