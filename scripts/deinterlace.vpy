# Repair the tape first, while its lines are as captured. Then deinterlace and denoise with vsjetpack.
# vspipe -c y4m -a source=capture.avi deinterlace.vpy - | x265 --y4m --input - --output restored.hevc
from vapoursynth import core
from vsdeinterlace import QTempGaussMC
from vsdenoise import mc_degrain

clip = core.bs.VideoSource(source)
clip = core.std.SetFieldBased(clip, 2)  # 2 is top field first. DV is 1, bottom field first.
clip = core.tape.Restore(clip)
clip = QTempGaussMC().deinterlace(clip)
clip = mc_degrain(clip, tr=1)
clip.set_output()
