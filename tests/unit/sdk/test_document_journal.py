"""What `add_documents` asks of the journal, which the journals of earlier releases have to match."""

import json

from hivelet import limits
from hivelet.protocol.journal import Outcome
from hivelet.sdk.memory import Added, Memory


class Recorder:
    def __init__(self, recorded=None):
        self.asked, self._recorded = [], recorded or {}

    async def local(self, kind, name, arguments, run):
        self.asked.append((kind, name, arguments))
        return self._recorded[arguments] if arguments in self._recorded else await run()

    def skip_other_calls(self, effect, name, arguments):
        pass

    async def remote(self, effect, name, arguments, **fields):
        self.asked.append((effect.__name__, name, json.dumps(arguments)))
        return Outcome(value="id")


async def test_a_text_file_has_the_signatures_of_release_0_1(tmp_path):
    for name in ("a.txt", "b.txt", "c.txt"):
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf Hi\r\n")
    journal = Recorder({"a.txt": None, "b.txt": "It is empty."})
    assert await Memory(journal).add_documents(tmp_path) == Added(["a.txt", "c.txt"], {"b.txt": "It is empty."})
    remember = {
        "kind": "fact",
        "text": " Hi\n",
        "id": "c.txt",
        "metadata": {"source": "c.txt"},
        "seconds": None,
        "shared": False,
    }
    assert journal.asked == [
        ("step", "documents", None),
        *(("step", "document", name) for name in ("a.txt", "b.txt", "c.txt")),
        ("Remember", "remember", json.dumps(remember)),
    ]


async def test_the_parts_of_a_long_text_fit_and_add_up_to_it(tmp_path):
    (tmp_path / "a.txt").write_text(text := "A line of 🐝.\n" * 150_000 + "🐝" * 300_000, "utf-8")
    await Memory(journal := Recorder()).add_documents(tmp_path)
    parts = [json.loads(arguments) for _, _, arguments in journal.asked[2:]]
    assert [(each["part"], each["parts"]) for each in parts] == [(index, 4) for index in range(4)]
    assert "".join(each["text"] for each in parts) == text
    assert max(len(each["text"].encode()) for each in parts) <= limits.MEMORY_BYTES
