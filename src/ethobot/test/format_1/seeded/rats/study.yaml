duration: 10
seed: 7
study:
  trials: 2
  vary: ["controller=paper,imitation,random,../../controllers/rats.py:step"]
