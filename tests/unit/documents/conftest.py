import pytest

from hivelet.documents.reading import read_document


@pytest.fixture
def read(tmp_path):
    """Returns a function that reads some bytes as a file. By default the file's name has no suffix."""

    async def read(content, name="file", **options):
        (tmp_path / name).write_bytes(content)
        return await read_document(tmp_path / name, name, **options)

    return read
