# Crop and steady a film scan, and remove its scratches. Put this beside the scan: vspipe looks in the script's folder.
# vspipe -c mkv -a source=scan.mov film.vpy - | ffmpeg -i - -c:v ffv1 film.mkv
from vapoursynth import core

clip = core.bs.VideoSource(globals().get("source", "scan.mov"))
clip = core.tape.Overscan(clip)
clip = core.tape.Descratch(clip)
clip.set_output()
