"""Frame sources, image conversion and the output files of `ethobot track`."""
