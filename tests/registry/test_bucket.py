"""A bucket with Object Lock and a narrow policy."""

import os
from contextlib import closing

import pytest

from aws_rules import AwsRules
from inspkg_registry.errors import StoreAccessDenied
from inspkg_registry.storage.store import open_store
from plant import fails_with, overwrite_stored, says

pytestmark = pytest.mark.backends("sqlite+s3", only=True)


@pytest.fixture
def aws(move_out, monkeypatch):
    move_out()
    with closing(AwsRules(os.environ["AWS_ENDPOINT_URL"])) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        yield relay


def test_a_locked_bucket_takes_small_files_and_files_in_parts(aws):
    says("init --name admin")
    store = open_store(os.environ["INSPKG_STORE"])
    large = os.urandom(9 * 2**20)
    digest = store.put(large)
    assert (store.size(digest), aws.uploaded_parts) == (len(large), 2)
    assert store.read(digest) == large


def test_a_missing_permission_is_named_and_never_looks_like_a_missing_file(aws):
    for permission in ("s3:ListBucket", "s3:PutObject"):
        aws.allowed.remove(permission)
        refusal = fails_with("StoreAccessDenied", "init --name admin", code=3)
        assert permission in refusal
        assert "credentials" not in refusal
        aws.allowed.add(permission)
    store = open_store(os.environ["INSPKG_STORE"])
    digest = store.put(b"image")
    aws.allowed.remove("s3:GetObject")
    for read in (store.size, store.holds):
        with pytest.raises(StoreAccessDenied):
            read(digest)


def test_an_emptied_file_is_repaired_and_mistakes_in_the_address_are_named(move_out, monkeypatch):
    move_out()
    says("init --name admin")
    store = open_store(os.environ["INSPKG_STORE"])
    digest = store.put(b"image")
    overwrite_stored(digest, b"")
    assert store.size(digest) == 0
    assert store.read(store.put(b"image")) == b"image"

    monkeypatch.setenv("INSPKG_STORE", "s3://misspelled/inspkg")
    assert "NoSuchBucket" in says("backup b.zip", code=3)
    monkeypatch.setenv("INSPKG_STORE", "s3://key:s3cret@plant/inspkg")
    assert "s3cret" not in says("backup b.zip", code=2)
