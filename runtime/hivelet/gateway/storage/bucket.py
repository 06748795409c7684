"""Reads and writes objects in an S3-compatible bucket."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hivelet.errors import HiveletError, Reason

if TYPE_CHECKING:
    from obstore.store import S3Credential

_RETRY = timedelta(seconds=30)
# The library asks for new keys when the old ones have five minutes left, so the files are read again after 10 seconds.
_CREDENTIAL_LIFETIME = timedelta(minutes=5, seconds=10)


@dataclass(frozen=True)
class BucketConfig:
    bucket: str
    keys: Path | None
    """A folder with the files `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, or None for the gateway's identity."""
    endpoint: str = ""
    region: str = "us-east-1"


def _credential_in(folder: Path) -> "S3Credential":
    id, key = ((folder / name).read_text().strip() for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
    return {"access_key_id": id, "secret_access_key": key, "expires_at": datetime.now(UTC) + _CREDENTIAL_LIFETIME}


class Bucket:
    def __init__(self, config: BucketConfig, prefix: str) -> None:
        from obstore.exceptions import BaseError
        from obstore.store import S3Store

        self._errors = BaseError
        self._store = S3Store(
            config.bucket,
            prefix=prefix,
            config={"region": config.region, "endpoint": config.endpoint}
            if config.endpoint
            else {"region": config.region},
            client_options={"allow_http": config.endpoint.startswith("http://")},
            retry_config={"max_retries": 20, "retry_timeout": _RETRY, "backoff": {"max_backoff": _RETRY / 10}},
            credential_provider=partial(_credential_in, config.keys) if config.keys else None,
        )

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise HiveletError(
                Reason.NOT_FOUND, "The bucket, or a file in it, is not there. Check `s3.bucket`."
            ) from None
        except self._errors as error:
            # The error's text is left out, because it comes from the server and may quote the access key's id.
            message = f"The bucket does not answer, or refuses the keys: {type(error).__name__}. Check `s3`."
            raise HiveletError(Reason.UNAVAILABLE, message) from None

    async def put(self, name: str, content: bytes) -> None:
        with self._translated_errors():
            await self._store.put_async(name, content, use_multipart=False)

    async def get(self, name: str) -> bytes:
        with self._translated_errors():
            return bytes(await (await self._store.get_async(name)).bytes_async())

    async def names(self, folder: str) -> AsyncIterator[str]:
        with self._translated_errors():
            async for found in self._store.list_async(folder, chunk_size=1000):
                for each in found:
                    yield each["path"]

    async def clear(self, folder: str) -> None:
        """Deletes every object in a folder."""
        with self._translated_errors():
            async for found in self._store.list_async(folder, chunk_size=1000):
                await self._store.delete_async([each["path"] for each in found])
