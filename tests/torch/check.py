"""Runs every *_check.py beside this file."""

import os
import sys
import unittest
from pathlib import Path

if __name__ == "__main__":
    os.environ["TRANSFORMERS_VERBOSITY"] = "error"
    suite = unittest.defaultTestLoader.discover(str(Path(__file__).parent), "*_check.py")
    result = unittest.TextTestRunner(sys.stdout, verbosity=2, warnings="ignore").run(suite)
    failed = {getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors}
    print(f"{result.testsRun - len(failed)} passed, {len(failed)} failed")
    sys.exit(1 if failed or not result.testsRun else 0)
