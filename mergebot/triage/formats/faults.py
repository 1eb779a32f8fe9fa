"""Faults of the infrastructure, and the time limits of Actions."""

import re
from collections.abc import Sequence

from mergebot.triage import scrub, wording
from mergebot.triage.format import Format, Match, first, on
from mergebot.triage.formats.general import interrupt
from mergebot.triage.lines import Line
from mergebot.triage.reading import Failure
from mergebot.triage.step import TIME_OUT, Step, StepFinding

_NETWORK = re.compile(
    r"\b(?:could not resolve (?:host|proxy)|temporary failure (?:in name resolution|resolving)|network is unreachable"
    r"|connection (?:timed out|reset)|tls handshake timeout|i/o timeout|read timed out|toomanyrequests"
    r"|econnreset|etimedout|eai_again|enotfound|error sending request|no space left on device|rate limit exceeded"
    r"|too many requests|50\d server error|bad gateway|service (?:temporarily )?unavailable|gateway time-?out"
    r"|returned error: (?:429|5\d\d)|http error (?:429|5\d\d)|max retries exceeded with url"
    r"|connect timed out|read operation timed out|socket hang up|esockettimedout|no such host|name or service not known"
    r"|(?:status(?: code)?|response code|http):? (?:429|50[0234])(?=.*://| from server)|remote host terminated"
    r"|unknownhostexception|hash sum mismatch)\b"
)
_DOWNLOAD = re.compile(
    r"curl: \((?:5|6|7|18|28|35|52|55|56|92)\) "
    r"|Error response from daemon: .*(?:manifest|pull access|Get \"|Head \"|unexpected HTTP status)"  # Docker
    r"|E: (?:Failed to fetch|Unable to fetch|Could not get lock)"  # apt
    r"|npm (?:error|ERR!) (?:network|code E(?:429|50\d))"
    r"|fatal: (?:unable to access|early EOF|the remote end hung up)|error: RPC failed"  # git
    r"|error: (?:[Ff]ailed to (?:download|fetch)|Error while fetching)"  # cargo, uv
    r"|CondaHTTPError|WARNING: Retrying \(Retry\(total=0,"  # conda, and pip's last try
    r"|\[ERROR\] .*Could not transfer (?:artifact|metadata)"  # Maven
    r"|(?i:.*(?:failed|unable) to (?:download|fetch|connect to)\b.*://)"
    r"|> Could not (?:GET|HEAD|download) "  # Gradle
)
_TIME_LIMIT = r"The (?:job|action)\b.* has (?:exceeded the maximum execution time|timed out)"
_CANCELLED = (
    r"The (?:operation|run|job|strategy configuration) was canceled\b|A task was canceled\.|Canceling since a higher"
)
_LOST = (
    r"The runner has received a shutdown signal|The job was not (?:acquired by Runner|started because)"
    r"|The (?:self-hosted |hosted )?runner\b.* (?:lost communication with the server|encountered an error)"
)


def blames_network(text: str) -> bool:
    text = text.lower()
    return bool(_NETWORK.search(text)) and "warn" not in text and "retrying" not in text


def is_fault(text: str) -> bool:
    """Says whether a tool's line blames the network or the disk."""
    return bool(_DOWNLOAD.match(text)) or (blames_network(text) and (wording.complains(text) or "://" in text))


def is_time_limit(text: str) -> bool:
    return bool(re.match(_TIME_LIMIT, text))


def is_cancellation(text: str) -> bool:
    return bool(re.match(_CANCELLED, text))


def is_runners(text: str) -> bool:
    """Says whether Actions gives this as the reason why a job did not run to its end."""
    return is_cancellation(text) or bool(re.match(_LOST, text))


def gravest(faults: Sequence[Failure]) -> Failure:
    """Picks the first fault that is more than a cancellation, since a lost runner cancels its job too."""
    return min(faults, key=lambda fault: is_cancellation(fault.signature))


def limit_in(text: str) -> str:
    return text.partition(" has ")[2].rstrip(".")


def time_out(step: Step, line: Line, text: str) -> None:
    """Records that the step ran into the time limit that `text` gives."""
    if step.timed_out:
        return
    step.failed = step.timed_out = True
    interrupt(step, line)
    last = first(line.before(), r"(?!The operation was canceled|##\[).+", 20)  # where it hung
    what = f"{limit_in(text)}, after: {last[0]}" if last and step.script.text else limit_in(text)
    step.add(StepFinding(Failure(scrub.signature("time-out", step.script.title, what), line.number), None, TIME_OUT))


class Runner(Format):
    name = "runner"
    anywhere = True

    @on(_TIME_LIMIT, "^The job", "^The action")
    def timed_out(self, line: Line, match: Match) -> None:
        time_out(self.step, line, line.text)

    @on(_LOST, "^The runner", "^The job was", "^The self-hosted", "^The hosted")
    def lost(self, line: Line, match: Match) -> None:
        self.step.failed = True
        if len(self.step.faults) < 10:
            self.step.faults.append(Failure(scrub.signature("", "", line.text), line.number))

    @on(_CANCELLED, "^##[error]")
    @on(r"Failed to (?:download (?:archive|action)|resolve action download|\w+Artifact|initialize cont)", "^##[error]")
    @on(r"Action '.*' download has timed out|Docker (?:pull|login|start) .*fail", "^##[error]")
    @on(r"Credentials could not be loaded|Unable to (?:download|get|request)\b", "^##[error]")
    def step_fault(self, line: Line, match: Match) -> bool:
        if line.annotated:
            self.lost(line, match)
        return line.annotated

    @on(r"Executing the custom container implementation failed|The process '.*' failed with exit code", "^##[error]")
    @on(r"(?:\[\w+\] )?Step script exited with code \d+", "^##[error]")
    def exit_code(self, line: Line, match: Match) -> None:
        """These repeat that the step failed."""
