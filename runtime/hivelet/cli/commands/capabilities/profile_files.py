"""Saves a measurement in a catalog file or a manifest. Either file has all that is needed to resume the measurement."""

import json
import os
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from hivelet.base.json.text import json_text
from hivelet.base.values import Json
from hivelet.base.yaml.documents import read_documents
from hivelet.base.yaml.editing import with_values
from hivelet.base.yaml.text import yaml_text
from hivelet.capabilities.files import load_profiles, save_profiles, write_whole
from hivelet.capabilities.measurement import Measurement, Tally
from hivelet.capabilities.probes import SUITE, is_unchanged
from hivelet.capabilities.profiles import CapabilityProfile, ModelProfile
from hivelet.documents.decoding import decode
from hivelet.errors import BadValue
from hivelet.resources.base import GROUP, VERSION
from hivelet.resources.kinds.profile import ModelSpec, ProfileResource
from hivelet.resources.manifests import load
from hivelet.resources.spec.choice import Scores

PROVENANCE = f"{GROUP}/measurement"
"""The annotation in which a manifest keeps what a catalog file keeps under `metadata`."""
_GENERATOR = "hivelet capabilities profile"


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def provenance_of(resource: ProfileResource) -> Json:
    try:
        found = json.loads(resource.metadata.annotations.get(PROVENANCE, "{}"))
    except (ValueError, TypeError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise BadValue(f"The annotation `{PROVENANCE}` of `{resource.name}` is not a JSON object. Remove it.")
    return found


@dataclass(frozen=True)
class ProfileFile:
    """Reads and writes the measurement of one model in the file that `--output` names, if it names one."""

    model: ModelSpec
    path: Path | None

    def _method(self, measurement: Measurement) -> dict[str, Json]:
        """Returns the settings that must be equal for the samples of two sessions to be combined."""
        parameters = self.model.parameters
        return {
            "suite_version": measurement.suite,
            "host": self.model.host,
            "temperature": parameters.temperature,
            "max_tokens": parameters.max_tokens,
            "seed": measurement.seed,
        }

    def profile(self, measurement: Measurement) -> ModelProfile:
        scores = measurement.scores()
        metadata = self._method(measurement) | {
            "parallel": measurement.parallel,
            "complete": measurement.next_batch() is None,
            "intervals": {name: [score.low, score.high] for name, score in scores.items()},
            "probe_results": measurement.results(),
        }
        return ModelProfile(
            self.model.name,
            CapabilityProfile({name: score.mean for name, score in scores.items()}),
            source="measured",
            samples=measurement.samples,
            seconds=measurement.seconds,
            updated_at=time.time(),
            metadata=metadata,
        )

    def _new_manifest(self, path: Path) -> bytes:
        """Returns a manifest with no scores, below any comments that the file has."""
        name = re.sub("[^a-z0-9]+", "-", self.model.name.lower().rpartition("/")[2])[:63].strip("-") or "model"
        head = {"apiVersion": f"{GROUP}/{VERSION}", "kind": "CapabilityProfile", "metadata": {"name": name}}
        text = yaml_text({**head, "spec": {"model": self.model.model_dump(mode="json", exclude_defaults=True)}})
        comments = decode(path.read_bytes(), None).text.rstrip() if path.exists() else ""
        return f"{comments}\n{text}".lstrip().encode()

    def _existing(self, path: Path) -> ProfileResource | None:
        if not (path.exists() and (documents := read_documents(path, manifest=True))):
            return None
        found = load([path]).resources[0]
        is_only = len(documents) == 1 and PROVENANCE in found.metadata.annotations
        if not (is_only and isinstance(found, ProfileResource) and found.spec.model.name == self.model.name):
            raise BadValue(f"{path} holds something other than a measurement of this model. Choose another `--output`.")
        return found

    def _catalog(self, path: Path) -> dict[str, ModelProfile]:
        return {each.model: each for each in load_profiles(path)} if path.exists() and path.stat().st_size else {}

    def _earlier(self, path: Path) -> Json:
        if is_manifest(path):
            return provenance_of(resource) if (resource := self._existing(path)) else {}
        found = self._catalog(path).get(self.model.name)
        return found.metadata if found and found.source != "seed" else {}

    def resumed(self, measurement: Measurement) -> Measurement:
        """Returns the measurement with the samples that the file already has."""
        if not (self.path and (earlier := self._earlier(self.path))):
            return measurement
        for name, value in self._method(measurement).items():
            if earlier.get(name) != value and not (name == "suite_version" and earlier.get(name) in range(1, SUITE)):
                raise BadValue(
                    f"{self.path} has a measurement of this model whose `{name}` is {earlier.get(name)}, not {value}. "
                    "Remove it, or choose another `--output`."
                )
        try:
            tallies = {each["probe_id"]: Tally.model_validate(each) for each in earlier["probe_results"]}
        except (ValidationError, KeyError, TypeError):
            raise BadValue(f"{self.path}: `probe_results` is damaged. Remove the file to start again.") from None
        kept = {id: tally for id, tally in tallies.items() if is_unchanged(str(id), earlier["suite_version"])}
        return measurement.model_copy(update={"tallies": kept})

    def check_writable(self) -> None:
        if self.path:
            folder = next(each for each in self.path.resolve().parents if each.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise BadValue(f"{self.path} cannot be written. Check `--output`.")

    def save(self, measurement: Measurement) -> None:
        profile = self.profile(measurement)
        if self.path and is_manifest(self.path):
            values: dict[tuple[str, ...], Json] = {("metadata", "annotations", PROVENANCE): json_text(profile.metadata)}
            for name, score in Scores.of(profile.capabilities).plain().items():
                values["spec", "capabilities", name] = score
            values |= {} if profile.seconds is None else {("spec", "secondsPerCall"): profile.seconds}
            content = self.path.read_bytes() if self._existing(self.path) else self._new_manifest(self.path)
            write_whole(self.path, with_values(content, values))
        elif self.path:
            catalog = self._catalog(self.path)
            if old := catalog.get(profile.model):
                # Scores that a person added are kept. The seed catalog's estimates are dropped, because they would look
                # like measurements.
                scores = CapabilityProfile({} if old.source == "seed" else old.capabilities, **profile.capabilities)
                profile = replace(
                    profile, capabilities=scores, usd=old.usd, metadata={**old.metadata, **profile.metadata}
                )
            save_profiles((catalog | {profile.model: profile}).values(), self.path, _GENERATOR)
