duration: 3
seed: 7
study:
  trials: 2
  vary: ["controller=fuzzy,pd,../../controllers/cable.py:step"]
