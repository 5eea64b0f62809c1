duration: 30
seed: 7
study:
  trials: 2
  vary: ["controller=paper,stochastic,markov,../../controllers/maze.py:step"]
