"""The store in an S3-compatible bucket. Address and credentials come as they do for AWS's tools."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from inspkg_packager.base import disk
from inspkg_packager.base.errors import EnvironmentFailure
from inspkg_registry.storage.store import Store, save_checked

_CONFIG = Config(
    connect_timeout=10,
    retries={"mode": "standard"},
    max_pool_connections=50,
    # Many compatible stores refuse AWS's newer checksums, and each file's name is one already.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


@lru_cache(maxsize=4)
def _client(_settings: object) -> Any:
    """Shared while the settings stay the same, since making one takes a fifth of a second."""
    return boto3.Session().client("s3", config=_CONFIG)


class _Missing(Exception):
    pass


class Bucket(Store):
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._bucket, _, self._prefix = self._url.removeprefix("s3://").partition("/")
        with self._asking():
            self._client = _client(
                tuple(sorted(i for i in os.environ.items() if i[0].startswith("AWS_")))
            )

    def place(self, digest: str) -> str:
        return f"s3://{self._bucket}/{self._key(digest)}"

    def size(self, digest: str) -> int:
        with suppress(_Missing), self._asking():
            found = self._client.head_object(Bucket=self._bucket, Key=self._key(digest))
            return int(found["ContentLength"])
        return 0

    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]:
        part = {"Range": f"bytes={start}-"} if start else {}
        with suppress(_Missing), self._asking():
            found = self._client.get_object(Bucket=self._bucket, Key=self._key(digest), **part)
            with closing(found["Body"]) as body:
                yield from body.iter_chunks(disk.CHUNK)

    @contextmanager
    def local(self, digest: str) -> Iterator[Path]:
        with disk.scratch() as folder:
            with (folder / digest).open("xb") as file:
                file.writelines(self.chunks(digest))
                if not file.tell():
                    raise self.damaged(digest)
            yield folder / digest

    def _save(self, source: IO[bytes], digest: str) -> None:
        with disk.scratch() as folder:
            save_checked(source, folder / digest, digest)
            with self._asking():
                self._client.upload_file(str(folder / digest), self._bucket, self._key(digest))

    def _key(self, digest: str) -> str:
        return f"{self._prefix}/{digest[:2]}/{digest}".lstrip("/")

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError, ValueError) as error:
            code = error.response["Error"].get("Code") if isinstance(error, ClientError) else None
            if code in ("404", "NoSuchKey"):
                raise _Missing from error
            raise EnvironmentFailure(
                f"The registry's store, {self._url}, failed: {str(error).rstrip('.')}.",
                "Check the bucket's name, AWS_ENDPOINT_URL, the credentials and this PC's clock.",
            ) from error
