camera: lens/camera.yaml
arena: floor/arena.yaml
bodies:
  load: {id: 0, size: 0.08, height: 0.03}
  robot_1: {id: 1, size: 0.08, height: 0.095, offset: [-0.02, 0, 0]}
