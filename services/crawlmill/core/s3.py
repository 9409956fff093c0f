"""S3, configured as AWS's own tools are: by AWS_* variables, ~/.aws files or the machine's role."""

import os

from s3fs import S3FileSystem

RETRIES = {"mode": "standard", "max_attempts": 3}


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def s3_filesystem(anon: bool = False) -> S3FileSystem:
    return S3FileSystem(
        anon=anon,
        # fsspec reuses an instance with the same arguments, so one that it found by itself would go stale.
        endpoint_url=s3_endpoint(),
        use_listings_cache=False,  # other processes write too
        default_block_size=8 << 20,
        config_kwargs={"retries": RETRIES},
    )
