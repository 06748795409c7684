"""Words the errors and the notes that several formats share. `read_document` adds the file's name to an error."""

from hivelet.documents import limits
from hivelet.errors import HiveletError, Reason
from hivelet.limits import mib


def invalid(message: str) -> HiveletError:
    return HiveletError(Reason.INVALID_INPUT, message)


def too_large(message: str) -> HiveletError:
    return HiveletError(Reason.TOO_LARGE, message)


def corrupt() -> HiveletError:
    return invalid("It is corrupt or incomplete. Save or download it again.")


def encrypted() -> HiveletError:
    return invalid("It is encrypted. Save a copy without a password.")


def archive() -> HiveletError:
    return invalid("It is an archive. Unpack it, and send the files that it holds.")


def binary(content: bytes) -> HiveletError:
    advice = "Save it as text, PDF, .docx, .xlsx or PNG."
    if content.count(0) == 1:
        line = content.count(b"\n", 0, content.index(0)) + 1
        return invalid(f"It is binary, or else a text with a stray zero byte in line {line:,}. {advice}")
    return invalid(f"It is binary, in a format that Hivelet does not read. {advice}")


def out_of_memory() -> HiveletError:
    return too_large(f"It needs over {mib(limits.READER_BYTES)} of memory. Split it, or make it smaller.")


def check_pages(count: int, what: str) -> None:
    if count > limits.PAGES:
        raise too_large(f"It has {count:,} {what}, and a document may have {limits.PAGES:,}. Split it.")


class TextCounter:
    """Adds up a document's text while it is read, so that too much of it is refused early."""

    def __init__(self) -> None:
        self._bytes = 0

    def add(self, text: str) -> str:
        """Counts a piece of text, and returns it."""
        self._bytes += len(text.encode())
        if self._bytes > limits.TEXT_BYTES:
            raise too_large(f"It has over {mib(limits.TEXT_BYTES)} of text. Split it.")
        return text


def left_out(count: int, noun: str) -> list[str]:
    """Returns a note on things that are left out, or no note if there are none."""
    if count == 1:
        return [f"It has 1 {noun}, which is left out."]
    return [f"It has {count:,} {noun}s, which are left out."] if count else []
