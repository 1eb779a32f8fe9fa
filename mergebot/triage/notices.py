"""Issues that say that a test is disabled or flaky, or that a job is unstable."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mergebot.core.decision import Evidence

_UNITTEST = re.compile(r"(?P<method>\w+) \((?P<place>[\w.]+)\)")  # test_x (module.Class)


@dataclass(frozen=True)
class Notice:
    """An open `DISABLED <test>`, `FLAKY <test>` or `UNSTABLE <job>` issue by someone who may say so."""

    number: int
    url: str
    subject: str

    @property
    def evidence(self) -> Evidence:
        return Evidence(f"issue {self.number}", self.url)

    def tests_among(self, tests: Sequence[str]) -> list[str]:
        """Lists the tests that it names. If it could mean tests in two places, it names none."""
        named = [test for test in tests if self._may_name(test)]
        if len(set(named)) < len(named) and not re.search(r"[/\\.]", named[0]):
            return []  # the tool gives no file, and cargo's `tests::it_works` may be in every crate
        return named if len({_without_parameters(test) for test in named}) == 1 else []

    def resembles(self, test: str) -> bool:
        """Whether it has the test's own name, so that whoever wrote it may have meant this test."""
        return _parts(self.subject)[-1:] == _parts(test)[-1:]

    def _may_name(self, test: str) -> bool:
        if self.subject in (test, _without_parameters(test)):
            return True
        if not _UNITTEST.fullmatch(self.subject):
            return False  # a name without its file may have a namesake anywhere
        wanted, found = _parts(self.subject), _parts(test)
        if wanted[0] == "__main__":  # PyTorch's form, which disables the test in whatever file is run
            return len(wanted) > 2 and found[1 - len(wanted) :] == wanted[1:]
        # The tool and the issue may start the module's path in different folders.
        shared = min(len(wanted), len(found))
        return shared > 2 and wanted[-shared:] == found[-shared:]


def _without_parameters(test: str) -> str:
    return re.sub(r"(?<=\w)\[.*\]$", "", test)


def _parts(test: str) -> list[str]:
    """Splits `tests/test_a.py::TestB::test_c` and `test_c (tests.test_a.TestB)` into the same four parts."""
    if match := _UNITTEST.fullmatch(test):
        return [*match["place"].removesuffix(f".{match['method']}").split("."), match["method"]]
    return re.split(r"\.py::|::|[/\\.]", _without_parameters(test))
