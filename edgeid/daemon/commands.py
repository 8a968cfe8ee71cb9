"""What a running daemon can be told to do, through the socket that `edgeid status` uses.

It is apart from `status.py`, since `edgeid status` must not pay for importing the journal.
"""

from pathlib import Path
from typing import Annotated

import msgspec

from edgeid.daemon.status import ask
from edgeid.errors import EdgeIdError
from edgeid.journal.read import LAST_SEQ, Filter


class Reidentify(msgspec.Struct, tag=True):
    """Identify these records' pictures again. The answer is the number of that rerun."""

    wanted: Filter


class Cancel(msgspec.Struct, tag=True):
    """End a rerun."""

    number: Annotated[int, msgspec.Meta(ge=1, le=LAST_SEQ)]


class Resend(msgspec.Struct, tag=True):
    """Send again what one sink, or any, has set aside. The answer is how many entries that is."""

    sink: str | None


Command = Reidentify | Cancel | Resend


class Answer(msgspec.Struct, forbid_unknown_fields=True):
    """A number, or why the command is refused."""

    number: int = 0
    refusal: str | None = None


def send(state: Path, command: Command) -> int | None:
    """Return the daemon's answer, or None if none is running."""
    if not (data := ask(state, msgspec.json.encode(command))):
        return None
    try:
        answer = msgspec.json.decode(data, type=Answer)
    except msgspec.DecodeError as error:
        raise EdgeIdError("The running daemon is of another version; restart it.") from error
    if answer.refusal:
        raise EdgeIdError(answer.refusal)
    return answer.number
