"""Each family's parameter count against that of transformers, also with its sizes changed."""

import random
import re
import unittest

from family_configs import all_configs, build, changed, run

CHANGES = 2
TRIES = 12
# transformers builds some configs whose heads or experts could never run.
CONTRADICTION = re.compile("cannot (share|form)|is not from 1 to the")


def variants(config):
    """It, and changes of it that transformers builds; each with its parameters."""
    chance = random.Random(config["model_type"])
    for attempt in range(TRIES):
        variant = changed(config, chance) if attempt else config
        try:
            model = build(variant)
        except Exception:
            if not attempt:
                raise
            continue
        yield variant, sum(parameter.numel() for parameter in model.parameters())


class Families(unittest.TestCase):
    def check(self, config):
        compared = 0
        for variant, parameters in variants(config):
            try:
                model = run(variant, "--json", "--gpus", 1)["model"]
            except RuntimeError as error:
                self.assertRegex(str(error), CONTRADICTION)
                continue
            if not model["exact"]:
                return
            self.assertAlmostEqual(model["parameters"] / parameters, 1, delta=0.001, msg=variant)
            compared += 1
            if compared > CHANGES:
                return
        self.assertGreater(compared, 0)

    def test_parameters(self):
        configs = all_configs()
        self.assertGreater(len(configs), 200)
        for config in configs:
            with self.subTest(config["architectures"][0]):
                self.check(config)
