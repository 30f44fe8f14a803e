"""Runs the stagecut that the variable STAGECUT names."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path


def stagecut(*arguments):
    command = [os.environ.get("STAGECUT", "stagecut"), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"{' '.join(command)}: {result.stderr}")
    return result.stdout


def predicted(*arguments):
    """On GPUs that anything fits."""
    return json.loads(stagecut(*arguments, "--memory", "100TB", "--json"))


def total(profile, key):
    return sum(layer[key] for layer in profile["layers"])


class WithFile(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name, "profile.json")
