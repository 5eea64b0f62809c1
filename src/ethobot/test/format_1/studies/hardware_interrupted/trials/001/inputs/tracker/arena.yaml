format: 1
position: [0.45, 0.0, 2.5]
orientation: [1.0, 0.0, 0.0, 0.0]
