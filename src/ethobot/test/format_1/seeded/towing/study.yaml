duration: 30
seed: 7
study:
  trials: 2
  vary: ["controller=paper,printed,stepping,balance,../../controllers/towing.py:step"]
