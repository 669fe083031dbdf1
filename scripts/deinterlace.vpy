# Repair the tape first, while its lines are as captured. Then deinterlace and denoise with vsjetpack.
# Put this beside the capture: vspipe looks for files in the script's folder.
# vspipe -c mkv -a source=capture.avi deinterlace.vpy - | ffmpeg -i - -c:v libx264 viewing.mp4
import vapoursynth as vs
from vapoursynth import core
from vsdeinterlace import QTempGaussMC
from vsdenoise import mc_degrain

clip = core.bs.VideoSource(globals().get("source", "capture.avi"))
if not clip.get_frame(0).props.get("_FieldBased"):
    clip = core.std.SetFieldBased(clip, 2)  # A guess: 2 is top field first, and 1 is bottom.
clip = core.tape.Restore(clip)
# QTGMC refuses RGB, and the 4:1:1 of NTSC DV.
clip = core.resize.Spline36(clip, format=vs.YUV422P16, matrix_s="170m" if clip.format.color_family == vs.RGB else None)
clip = QTempGaussMC().deinterlace(clip)
clip = mc_degrain(clip, tr=1)
clip = core.resize.Spline36(clip, format=vs.YUV420P8, dither_type="ordered")
clip.set_output()
