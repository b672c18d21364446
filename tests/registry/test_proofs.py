"""A proof covers exactly one key, one message and one signature."""

from inspkg_packager.signing.keys import PrivateKey, Proofs


def test_a_proof_helps_no_other_key_message_or_signature():
    key = PrivateKey.generate()
    signature = key.sign(b"message")
    proofs = Proofs()
    assert key.public.signed(b"message", signature, proofs)
    for _ in range(2):  # A failed check must leave no proof either.
        assert not key.public.signed(b"other", signature, proofs)
        assert not key.public.signed(b"message", key.sign(b"other"), proofs)
        assert not PrivateKey.generate().public.signed(b"message", signature, proofs)
    assert key.public.signed(b"message", signature, proofs)
