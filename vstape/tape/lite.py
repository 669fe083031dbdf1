"""The default model: the networks of the timing, inspect and fill stages, which share a weights file."""

from dataclasses import asdict, dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from vstape.runtime import weights
from vstape.runtime.weights import Network
from vstape.tape.fill.fusion import INPUTS, SCORES, Fusion, FusionConfig
from vstape.tape.inspect.inspector import Inspector, InspectorConfig
from vstape.tape.picture import REFERENCES
from vstape.tape.timing.aligner import Aligner, AlignerConfig
from vstape.tape.timing.evidence import CUES
from vstape.tape.timing.smoother import Smoother, SmootherConfig
from vstape.tape.timing.steadier import Steadier, SteadierConfig

NEVER = -60.0
"""A score that gives a candidate no weight."""
WOVEN_FLAG = {"aligner.cues.weight": -1, "steadier.rows.weight": -5}
"""In format 1, the input that said that a picture held two fields. Pictures hold one, so it would always be zero."""


@dataclass(frozen=True)
class LiteConfig:
    aligner: int = AlignerConfig.width
    steadier: int = SteadierConfig.width
    smoother: int = SmootherConfig.width
    half: int = FusionConfig.half
    quarter: int = FusionConfig.quarter
    eighth: int = FusionConfig.eighth
    fine: int = InspectorConfig.fine
    medium: int = InspectorConfig.medium
    coarse: int = InspectorConfig.coarse


class Lite(Network):
    """Works on YUV with luma in [0, 1] and chroma in [-0.5, 0.5]."""

    kind, Config = "lite", LiteConfig
    references = REFERENCES

    def __init__(self, config: LiteConfig) -> None:
        super().__init__(config)
        self.aligner = Aligner(AlignerConfig(config.aligner))
        self.smoother = Smoother(SmootherConfig(config.smoother))
        self.steadier = Steadier(SteadierConfig(config.steadier))
        self.inspector = Inspector(InspectorConfig(config.fine, config.medium, config.coarse))
        self.fusion = Fusion(FusionConfig(config.half, config.quarter, config.eighth))

    @classmethod
    def migrate(cls, version: int, config: dict[str, int], tensors: dict[str, Tensor]) -> None:
        """Format 1 had fewer inputs and outputs, which start with no effect, and no inspector or smoother."""
        if version > 1:
            return
        packaged = weights.load(cls.kind, cls)
        config |= {name: getattr(packaged.config, name) for name in (*asdict(InspectorConfig()), "smoother")}
        tensors |= packaged.inspector.state_dict(prefix="inspector.") | packaged.smoother.state_dict(prefix="smoother.")
        for name, column in WOVEN_FLAG.items():
            before, _, after = tensors[name].tensor_split([column, tensors[name].shape[1] + column + 1], 1)
            tensors[name] = torch.cat([before, after], 1)
        for name, inputs in (("aligner.cues.weight", CUES), ("fusion.read.weight", INPUTS)):
            tensors[name] = F.pad(tensors[name], (0, inputs - tensors[name].shape[1]))
        tensors["fusion.write.weight"] = F.pad(tensors["fusion.write.weight"], (0, 0, 0, SCORES))
        tensors["fusion.write.bias"] = F.pad(tensors["fusion.write.bias"], (0, SCORES), value=NEVER)
