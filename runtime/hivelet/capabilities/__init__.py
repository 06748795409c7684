"""Describes tasks by what they require and models by what they can do, and matches the two."""

from hivelet.capabilities.files import load_profiles, save_profiles
from hivelet.capabilities.matching import match_score, select_model
from hivelet.capabilities.profiles import CapabilityProfile, ModelProfile, TaskProfile
from hivelet.capabilities.seed import get_seed_profile, seed_catalog

__all__ = [
    "CapabilityProfile",
    "ModelProfile",
    "TaskProfile",
    "get_seed_profile",
    "load_profiles",
    "match_score",
    "save_profiles",
    "seed_catalog",
    "select_model",
]
