"""treecli's Python interface on a DataFrame that is read as the peers read theirs.

The arguments are DATA MODEL READING, and to train also the keywords of `treecli.train` as JSON.
"""

import json
import sys

from job import read_frame

import treecli

data, model, reading, *options = sys.argv[1:]
frame = read_frame(data, json.loads(reading))
if options:
    treecli.train(frame, **json.loads(options[0])).save(model)
else:
    print("\n".join(["prediction", *map(str, treecli.load(model).predict(frame).tolist())]))
