from ethobot.registry import load_experiment

towing = load_experiment("towing")
trial = towing.simulate(towing.config({"controller": "balance", "seed": 3}))
print(towing.score(trial), trial.tracks.of("load").x[-1])
