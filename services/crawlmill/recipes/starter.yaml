# DCLM's steps with their defects fixed, masked addresses, and the small models that ship with Crawlmill.
extends: null
read: {extractor: tuned}
filters: {personal_data: {}}
