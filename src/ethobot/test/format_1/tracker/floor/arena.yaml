format: 1
position: [0.0, 0.0, 1.2]
orientation: [1.0, 0.0, 0.0, 0.0]
