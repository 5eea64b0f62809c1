from gfs_cable.fuzzy.inference import evaluate
from gfs_cable.model import load_rule_base
from gfs_cable.fuzzy.scikit import to_control_system  # needs ethobot[fuzzy]

rule_base = load_rule_base()  # or the path of a model.json or .fis
print(evaluate(rule_base, [[0.05, 0.0, 0.1, 0.0]]))  # volts
system = to_control_system(rule_base)
