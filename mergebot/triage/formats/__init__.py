"""Every format. A line goes to the first rule that takes it, so the general formats come last."""

from mergebot.triage.format import Format
from mergebot.triage.formats import (
    ctest,
    faults,
    general,
    go,
    java,
    javascript,
    launchers,
    native,
    pytest,
    python,
    ruby,
    rust,
    tap,
    typescript,
)

FORMATS: list[type[Format]] = [
    faults.Runner,
    pytest.Pytest,
    *typescript.FORMATS,
    *python.FORMATS,
    *native.FORMATS,
    *ctest.FORMATS,
    *rust.FORMATS,
    *go.FORMATS,
    *javascript.FORMATS,
    *tap.FORMATS,
    *ruby.FORMATS,
    *java.FORMATS,
    *launchers.FORMATS,
    *general.FORMATS,
]
