"""LightGBM reading the file itself, which takes it far less memory than pandas does."""

import sys

sys.modules["sklearn"] = None

import lightgbm
from job import LEAVES, RATE, THREADS, parse

job = parse()
settings = {
    "header": True,
    "label_column": f"name:{job.target}",
    "objective": "binary",
    "num_leaves": job.leaves or LEAVES,
    "max_depth": job.depth or -1,
    "learning_rate": RATE,
    "use_quantized_grad": job.variant == "quantised",
    "num_threads": THREADS,
    "verbosity": -1,
}
lightgbm.train(settings, lightgbm.Dataset(job.data), job.trees).save_model(job.model)
