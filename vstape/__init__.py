"""Restoration of digitized videotape and film for VapourSynth."""

from typing import TYPE_CHECKING, Any

from vstape.errors import TapeError

if TYPE_CHECKING:
    from vstape.api import analyze, damage_mask, descratch, overscan, restore, scratch_mask, sprocket_mask

__all__ = ["TapeError", "analyze", "damage_mask", "descratch", "overscan", "restore", "scratch_mask", "sprocket_mask"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the networks and training run where VapourSynth is not installed.
    if name not in __all__:
        raise AttributeError(f"module 'vstape' has no attribute {name!r}")
    from vstape import api

    return getattr(api, name)
