"""Certificates for tests of TLS."""

import sys

import pytest


def new_authority():
    try:
        import trustme
    except ImportError:
        if sys.platform != "win32":
            raise
        pytest.skip("the cryptography package does not load under Wine 8")
    return trustme.CA()
