"""Runs the stagecut that the variable STAGECUT names."""

import os
import subprocess


def stagecut(*arguments):
    command = [os.environ.get("STAGECUT", "stagecut"), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"{' '.join(command)}: {result.stderr}")
    return result.stdout
