"""What every flow is handed as `ctx`: one repository, for the length of one run.

Start at `reader.Reader`. A function that takes a `Reader` cannot reply or label, and mypy checks that. One that does
takes a `Writer`, whose `Report` says what the run has done.
"""

from mergebot.flows.context.reader import Reader
from mergebot.flows.context.report import Report
from mergebot.flows.context.writer import Writer

__all__ = ["Reader", "Report", "Writer"]
