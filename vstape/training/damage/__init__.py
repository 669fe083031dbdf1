"""A seeded simulator of analog videotape damage."""

from vstape.training.damage.tape import Played, Tape

__all__ = ["Played", "Tape"]
