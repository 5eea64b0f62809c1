import subprocess
from dask_jobqueue import SLURMCluster

with SLURMCluster(
    queue="batch",
    cores=16,
    processes=16,  # A process for each core, so that no trial waits for Python's lock.
    memory="32GB",
    walltime="02:00:00",
    job_script_prologue=["export OPENBLAS_NUM_THREADS=1"],
) as cluster:
    cluster.scale(jobs=8)
    study = "ethobot study rats --trials 1000 --out runs/rats".split()
    subprocess.run([*study, "--scheduler", cluster.scheduler_address], check=True)
