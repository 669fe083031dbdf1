# vspipe -c y4m -a source=capture.avi restore.vpy - | ffmpeg -i - -c:v ffv1 restored.mkv
from vapoursynth import core

clip = core.bs.VideoSource(source)
clip = core.tape.Restore(clip)
clip.set_output()
