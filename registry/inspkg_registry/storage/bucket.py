"""The store in an S3-compatible bucket. It reads the same settings as the tools of AWS."""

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
    # Many compatible stores refuse the newer checksums of AWS. Our file names are checksums.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


@lru_cache(maxsize=4)
def _client(_settings: object) -> Any:
    """Return a client. It is shared while the settings stay the same, as making one takes 0.2 s."""
    return boto3.Session().client("s3", config=_CONFIG)


class _Missing(Exception):
    """The bucket has no such file."""


class Bucket(Store):
    """A store at an s3:// URL."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._bucket, _, self._prefix = self._url.removeprefix("s3://").partition("/")
        settings = sorted(item for item in os.environ.items() if item[0].startswith("AWS_"))
        with self._translating_errors():
            self._client = _client(tuple(settings))

    def place(self, digest: str) -> str:
        """Return the file's path or URL, for messages."""
        return f"s3://{self._bucket}/{self._key(digest)}"

    def size(self, digest: str) -> int:
        """Return the file's size in bytes, or 0 if it is missing."""
        with suppress(_Missing), self._translating_errors():
            found = self._client.head_object(Bucket=self._bucket, Key=self._key(digest))
            return int(found["ContentLength"])
        return 0

    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]:
        """Yield the file's bytes from `start` on, unchecked. A missing file yields nothing."""
        part = {"Range": f"bytes={start}-"} if start else {}
        with suppress(_Missing), self._translating_errors():
            found = self._client.get_object(Bucket=self._bucket, Key=self._key(digest), **part)
            with closing(found["Body"]) as body:
                yield from body.iter_chunks(disk.CHUNK)

    @contextmanager
    def local(self, digest: str) -> Iterator[Path]:
        """Give the file as a path on this machine, unchecked."""
        with disk.scratch() as folder:
            with (folder / digest).open("xb") as file:
                file.writelines(self.chunks(digest))
                if not file.tell():
                    raise self.damaged(digest)
            yield folder / digest

    def _save(self, source: IO[bytes], digest: str) -> None:
        with disk.scratch() as folder:
            save_checked(source, folder / digest, digest)
            with self._translating_errors():
                self._client.upload_file(str(folder / digest), self._bucket, self._key(digest))

    def _key(self, digest: str) -> str:
        return f"{self._prefix}/{digest[:2]}/{digest}".lstrip("/")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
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
