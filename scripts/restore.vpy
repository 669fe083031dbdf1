# The tape repair alone. Put this beside the capture: vspipe looks for files in the script's folder.
# vspipe -c mkv -a source=capture.avi restore.vpy - | ffmpeg -i - -c:v ffv1 restored.mkv
from vapoursynth import core

clip = core.bs.VideoSource(globals().get("source", "capture.avi"))
# If the capture's field order is not flagged, give it for the encoder. 2 is top field first, and 1 is bottom.
# clip = core.std.SetFieldBased(clip, 2)
clip = core.tape.Restore(clip)
clip.set_output()
