import pytest

from tests.support import save_fuzzer


@pytest.mark.parametrize(
    ("parser", "tries", "outcomes"),
    [
        ("record", 1000, {"refused", "parsed", "applied"}),
        ("chunk", 1500, {"refused", "loaded"}),
        ("file", 100, {"reported", "unharmed"}),
    ],
)
def test_mutated_input_is_refused_or_sound(parser, tries, outcomes):
    assert set(save_fuzzer.run(parser, 1, tries)) == outcomes
