format: 1
camera: camera.yaml
arena: arena.yaml
bodies:
  load:
    id: 0
    size: 0.1
    height: 0.05
    offset: [0.0, 0.0, 0.0]
  robot_1:
    id: 1
    size: 0.1
    height: 0.1
    offset: [0.0, 0.0, 0.0]
height: 0.0
fps: null
duration: null
topic: null
search: auto
max_wait: 0.1
