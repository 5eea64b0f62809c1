from pathlib import Path
from ethobot_core.tracking_files import read_tracking_file

file = read_tracking_file(Path("pair_DLC.csv"), fps=30)
nose = file.tracks.of(file.animals[0], "nose")  # nose.time, nose.x, nose.y, nose.z
