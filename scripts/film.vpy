# vspipe -c y4m -a source=scan.mov film.vpy - | ffmpeg -i - -c:v ffv1 restored.mkv
from vapoursynth import core

clip = core.bs.VideoSource(source)
clip = core.tape.Overscan(clip)
clip = core.tape.Descratch(clip)
clip.set_output()
