"""Which conformance tests run on the emulated card."""


def select(tests: list[str], with_slow: bool) -> list[str]:
    return tests
