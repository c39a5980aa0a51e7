"""One build, and one run of the conformance tests at each wave width, serve every test here."""

import functools

import pytest

from building import Build
from cards import Card
from selection import select


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="add the slow conformance tests")


@pytest.fixture(scope="session")
def build():
    return Build.make()


@pytest.fixture(scope="session")
def outcomes(build, pytestconfig):
    """Gives the outcomes at a wave width."""

    @functools.cache
    def at(wave):
        card = Card(build, wave)
        return card.run(select(card.tests(), with_slow=pytestconfig.getoption("slow")))

    return at
