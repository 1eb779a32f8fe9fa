"""What is known of a comment that was edited."""

from dataclasses import dataclass
from datetime import datetime

from mergebot.core.model import Comment, is_bot


@dataclass(frozen=True, kw_only=True)
class EditedComment(Comment):
    edited_at: datetime
    is_told: bool = False  # it has the bot's reaction that means "I said that the edit did nothing"


def changed_at(comment: Comment) -> datetime:
    return comment.edited_at if isinstance(comment, EditedComment) else comment.at


def changed_by(comment: Comment) -> str:
    """Names the last person to write in it. Only its author or a writer can."""
    editor = comment.editor
    return editor if editor and editor != "ghost" and not is_bot(editor) else comment.author
