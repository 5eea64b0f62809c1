# Gazebo Ionic with its Python bindings, and Mesa to render without a GPU. `make gazebo` uses this.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - gz-sim9
  - gz-msgs11-python
  - gz-transport14-python
  - mesalib
