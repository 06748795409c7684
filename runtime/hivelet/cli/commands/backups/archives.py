"""Implements `hivelet archives`."""

from datetime import datetime

from hivelet.cli.commands.backups.cluster import Cluster
from hivelet.cli.output.text import note, print_json, print_result, table
from hivelet.client.options import ConnectionOptions
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.protocol.backups import Archive, RestoreResult


def _local(time: datetime | None) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}" if time else ""


def find_archive(archives: list[Archive], reference: str) -> Archive:
    """Returns the archive that `reference` names.

    The reference is an archive's id, or the name of a deleted namespace that has exactly one archive.
    """
    found = [each for each in archives if each.id == reference]
    found = found or [each for each in archives if (each.namespace, each.reason) == (reference, "deleted")]
    if len(found) == 1:
        return found[0]
    if own := [each.id for each in archives if each.namespace == reference]:
        raise HiveletError(
            Reason.INVALID_INPUT, f"Name one of the archives of `{reference}` by its id: {', '.join(own)}."
        )
    names = {each.namespace for each in archives}
    raise HiveletError(Reason.NOT_FOUND, f"There is no archive `{reference}`. {suggest(reference, names)}")


def _archives_in_scope(cluster: Cluster, connection: ConnectionOptions) -> list[Archive]:
    return [each for each in cluster.archives() if connection.namespace in (None, each.namespace)]


def show(connection: ConnectionOptions, as_json: bool) -> None:
    found = _archives_in_scope(Cluster.of(connection), connection)
    if as_json:
        for each in found:
            print_json(each.model_dump(mode="json"))
    elif found:
        rows = [[each.namespace, each.id, each.reason, _local(each.since), _local(each.until)] for each in found]
        table(["NAMESPACE", "ID", "WHY", "SINCE", "KEPT UNTIL"], rows)
    else:
        note("There are no archives.")


def replaced_note(result: RestoreResult) -> str:
    """Returns a sentence that names the archive of the state which a restore replaced, or an empty string."""
    return f" Its previous state is now the archive {result.replaced}." if result.replaced else ""


def restore_from_archive(connection: ConnectionOptions, reference: str, replace: bool, as_json: bool) -> None:
    cluster = Cluster.of(connection)
    archive = find_archive(_archives_in_scope(cluster, connection), reference)
    to = cluster.destination(archive.namespace, replace)
    done = RestoreResult.model_validate(
        cluster.call_gateway("POST", f"/{archive.namespace}/archives/{archive.id}", to.model_dump())
    )
    facts = {"namespace": archive.namespace, "id": archive.id, "replaced": done.replaced}
    print_result(
        as_json, facts, f"`{archive.namespace}` has its state of {_local(archive.since)} back.{replaced_note(done)}"
    )


def purge(connection: ConnectionOptions, reference: str, as_json: bool) -> None:
    cluster = Cluster.of(connection)
    archive = find_archive(_archives_in_scope(cluster, connection), reference)
    cluster.call_gateway("DELETE", f"/{archive.namespace}/archives/{archive.id}")
    facts = {"namespace": archive.namespace, "id": archive.id}
    print_result(as_json, facts, f"Purged the archive {archive.id} of `{archive.namespace}`.")
