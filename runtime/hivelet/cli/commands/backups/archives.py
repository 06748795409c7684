"""`hivelet archives`."""

from datetime import datetime

from hivelet.cli.commands.backups.cluster import Cluster
from hivelet.cli.output.text import note, print_json, table, tell
from hivelet.client.options import ConnectionOptions
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.protocol.backups import Archive, RestoreResult


def _local(time: datetime | None) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}" if time else ""


def chosen(archives: list[Archive], word: str) -> Archive:
    """A namespace's name stands for an archive only while it cannot mean two."""
    found = [each for each in archives if each.id == word]
    found = found or [each for each in archives if (each.namespace, each.reason) == (word, "deleted")]
    if len(found) == 1:
        return found[0]
    if own := [each.id for each in archives if each.namespace == word]:
        raise HiveletError(Reason.INVALID_INPUT, f"Name one of the archives of `{word}` by its id: {', '.join(own)}.")
    names = {each.namespace for each in archives}
    raise HiveletError(Reason.NOT_FOUND, f"There is no archive `{word}`. {suggest(word, names)}")


def _within(cluster: Cluster, where: ConnectionOptions) -> list[Archive]:
    return [each for each in cluster.archives() if where.namespace in (None, each.namespace)]


def show(where: ConnectionOptions, as_json: bool) -> None:
    found = _within(Cluster.of(where), where)
    if as_json:
        for each in found:
            print_json(each.model_dump(mode="json"))
    elif found:
        rows = [[each.namespace, each.id, each.reason, _local(each.since), _local(each.until)] for each in found]
        table(["NAMESPACE", "ID", "WHY", "SINCE", "KEPT UNTIL"], rows)
    else:
        note("There are no archives.")


def replaced(switched: RestoreResult) -> str:
    return f" What it had is now the archive {switched.replaced}." if switched.replaced else ""


def give_back(where: ConnectionOptions, word: str, replace: bool, as_json: bool) -> None:
    cluster = Cluster.of(where)
    archive = chosen(_within(cluster, where), word)
    to = cluster.destination(archive.namespace, replace)
    done = RestoreResult.model_validate(
        cluster.ask("POST", f"/{archive.namespace}/archives/{archive.id}", to.model_dump())
    )
    facts = {"namespace": archive.namespace, "id": archive.id, "replaced": done.replaced}
    tell(as_json, facts, f"`{archive.namespace}` has its state of {_local(archive.since)} back.{replaced(done)}")


def purge(where: ConnectionOptions, word: str, as_json: bool) -> None:
    cluster = Cluster.of(where)
    archive = chosen(_within(cluster, where), word)
    cluster.ask("DELETE", f"/{archive.namespace}/archives/{archive.id}")
    facts = {"namespace": archive.namespace, "id": archive.id}
    tell(as_json, facts, f"Purged the archive {archive.id} of `{archive.namespace}`.")
