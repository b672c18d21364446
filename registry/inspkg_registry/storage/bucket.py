"""The store in an S3-compatible bucket. It reads the same settings as the tools of AWS."""

import hashlib
import os
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput, EnvironmentFailure
from inspkg_registry.errors import StoreAccessDenied
from inspkg_registry.storage.store import Store

_CONFIG = Config(
    connect_timeout=10,
    retries={"mode": "standard"},
    max_pool_connections=50,
    # Many compatible stores refuse the newer checksums of AWS, so uploads carry an MD5.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_MISSING = ("404", "NoSuchKey", "InvalidRange")  # The last one is the answer for an empty file.


@lru_cache(maxsize=4)
def _client(_settings: object) -> Any:
    """Return a client. It is shared while the settings stay the same, as making one takes 0.2 s."""
    client = boto3.Session().client("s3", config=_CONFIG)
    for upload in ("PutObject", "UploadPart"):
        client.meta.events.register(f"before-call.s3.{upload}", _add_checksum)
    return client


def _add_checksum(params: dict[str, Any], **_: object) -> None:
    """Add Content-MD5 to a request. A bucket with Object Lock refuses an upload without it."""
    body = params["body"]
    digest = hashlib.md5(body.read(), usedforsecurity=False).digest()  # of at most one part
    body.seek(0)
    params["headers"]["Content-MD5"] = b64encode(digest).decode()


class _Missing(Exception):
    """The bucket has no such file."""


class Bucket(Store):
    """A store at an s3:// URL."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._bucket, _, self._prefix = self._url.removeprefix("s3://").partition("/")
        if ":" in self._bucket and "@" in url:
            raise BadInput(
                "The address of the registry's store must not contain a key or a password.",
                "Write s3://BUCKET/PREFIX. Give the credentials in the same way as for AWS tools.",
            )
        settings = sorted(item for item in os.environ.items() if item[0].startswith("AWS_"))
        with self._translating_errors():
            self._client = _client(tuple(settings))

    def _place(self, name: str) -> str:
        return f"s3://{self._bucket}/{self._key(name)}"

    def _size(self, name: str) -> int:
        with suppress(_Missing), self._translating_errors():
            # Not HEAD: its answer has no body, so it cannot say why a request was refused.
            found = self._client.get_object(
                Bucket=self._bucket, Key=self._key(name), Range="bytes=0-0"
            )
            found["Body"].read()  # This frees the connection for the next request.
            _, _, total = found.get("ContentRange", "").rpartition("/")
            return int(total or found["ContentLength"])  # HTTP lets a server send the whole file.
        return 0

    def _chunks(self, name: str, start: int = 0) -> Iterator[bytes]:
        part = {"Range": f"bytes={start}-"} if start else {}
        with suppress(_Missing), self._translating_errors():
            found = self._client.get_object(Bucket=self._bucket, Key=self._key(name), **part)
            with closing(found["Body"]) as body:
                yield from body.iter_chunks(disk.CHUNK)

    def _save(self, chunks: Iterable[bytes], name: str) -> None:
        with disk.scratch() as folder, (folder / name).open("x+b") as file:
            file.writelines(chunks)
            file.seek(0)
            with self._translating_errors():
                self._client.upload_fileobj(file, self._bucket, self._key(name))

    def _key(self, name: str) -> str:
        return f"{self._prefix}/{name[:2]}/{name}".lstrip("/")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError, ValueError) as error:
            code = error.response["Error"].get("Code") if isinstance(error, ClientError) else None
            if code in _MISSING:
                raise _Missing from error
            if code == "AccessDenied":  # This is never "missing", or a backup would skip the file.
                raise self._denied(error) from error
            raise EnvironmentFailure(
                f"The registry's store, {self._url}, failed: {str(error).rstrip('.')}.",
                "Check the bucket's name, AWS_ENDPOINT_URL, the credentials and this PC's clock.",
            ) from error

    def _denied(self, error: ClientError) -> StoreAccessDenied:
        answer = error.response["Error"].get("Message") or "Access denied"
        is_reading = error.operation_name == "GetObject"
        return StoreAccessDenied(self._url, answer.rstrip("."), is_reading=is_reading)
