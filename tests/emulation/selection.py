"""Which conformance tests run on the emulated card."""

from pathlib import Path

# Tests, or modules of them, that take five seconds or more there.
SLOW = Path(__file__).with_name("slow.txt").read_text().split()


def _is_in(test: str, name: str) -> bool:
    return f"{test}::".startswith(f"{name}::")


def select(tests: list[str], with_slow: bool) -> list[str]:
    stale = [name for name in SLOW if not any(_is_in(test, name) for test in tests)]
    assert not stale, f"slow.txt names tests that do not exist: {stale}"
    return [test for test in tests if with_slow or not any(_is_in(test, name) for name in SLOW)]
