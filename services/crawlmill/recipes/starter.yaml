# DCLM's steps with their defects fixed, masked addresses, and the small models that ship with Crawlmill.
extends: null
read: {extractor: native}
filters: {personal_data: {}}
