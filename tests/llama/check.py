"""Gives stagecut's flags to the real llama.cpp, on three software Vulkan devices.

STAGECUT names the program, and LLAMA the folder of llama.cpp's.
"""

import glob
import json
import os
import re
import shlex
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import models

MIB = 1 << 20
VULKAN = {
    "VK_ICD_FILENAMES": ":".join(glob.glob("/usr/share/vulkan/icd.d/lvp*.json")),
    "GGML_VK_VISIBLE_DEVICES": "0,0,0",
}


def output_of(*command):
    return subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=True
    ).stdout


def stagecut(*arguments):
    return output_of(os.environ["STAGECUT"], *arguments)


def llama(program):
    return str(Path(os.environ["LLAMA"], program))


def load(command):
    """Each slot's device, and each device's MiB of weights and of cache. llama.cpp is stopped once
    it has allocated them, as compiling its shaders in software takes a minute."""
    devices, sizes, log = {}, {"model": Counter(), "KV": Counter()}, []
    with subprocess.Popen(
        command,
        env={**os.environ, **VULKAN},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout:
            log.append(line)
            if found := re.search(r"layer +(\d+) assigned to device (\w+)", line):
                devices[int(found[1])] = found[2]
            elif found := re.search(r"(\w+) (model|KV) buffer size = +([\d.]+) MiB", line):
                sizes[found[2]][found[1]] += float(found[3])
            elif "compute buffer size" in line:
                process.kill()
                return list(devices.values()), sizes["model"], sizes["KV"]
    raise AssertionError("llama.cpp did not load the model:\n" + "".join(log[-20:]))


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.source = self.folder / "f16.gguf"

    def quantized(self, mix):
        path = self.folder / f"{mix}.gguf"
        output_of(llama("llama-quantize"), self.source, path, mix, 1)
        return path


class Placement(Case):
    def check(self, file, options, cpu_layers=0):
        options = [
            file,
            "--target",
            "llama.cpp",
            "--seq-len",
            3000,
            "--output-len",
            500,
            "--cpu-layers",
            cpu_layers,
            *options.split(),
        ]
        plan = json.loads(stagecut(*options, "--json"))
        expected = [f"Vulkan{layer['stage']}" for layer in plan["layers"][1:]]
        expected[:cpu_layers] = ["CPU"] * cpu_layers
        flags = shlex.split(stagecut(*options, "--export", "llama.cpp"))
        self.assertEqual(
            load([llama("llama-bench"), "-m", file, *flags, "-p", "1", "-n", "0", "-v"])[0],
            expected,
        )

        program, *flags = shlex.split(stagecut(*options, "--export", "command"))
        socket = self.folder / "server.sock"  # and no port
        socket.unlink(missing_ok=True)
        devices, weights, caches = load([llama(program), *flags, "--host", socket, "-v"])
        self.assertEqual(devices, expected)
        for number, rank in enumerate(plan["ranks"]):
            for ours, theirs in (rank["memory"]["weights"], weights), (rank["cache_bytes"], caches):
                self.assertAlmostEqual(
                    ours / MIB, theirs[f"Vulkan{number}"], delta=0.01 * ours / MIB
                )

    def test_dense(self):
        models.dense(self.source)
        file = self.quantized("q4_k_m")
        self.check(file, "--gpus 3")
        self.check(file, "--split 6,2,6 --concurrency 3 --kv-precision q8_0")
        self.check(file, "--split 8,5,1 --kv-precision q4_0", cpu_layers=3)
        self.check(file, "--split 2,6,6", cpu_layers=4)

    def test_experts(self):
        models.experts(self.source)
        file = self.quantized("q5_k_m")
        self.check(file, "--gpus 3 --stages 3 --optimize")
        self.check(file, "--split 9,3,2 --cpu-experts 7", cpu_layers=1)

    def test_uneven_blocks_in_several_files(self):
        models.uneven(self.source)
        output_of(
            llama("llama-gguf-split"),
            "--split-max-tensors",
            50,
            self.quantized("q8_0"),
            self.folder / "part",
        )
        self.check(
            self.folder / "part-00001-of-00003.gguf",
            "--gpus 3 --stages 3 --objective capacity --optimize",
        )

    def test_windows_and_tied_logits(self):
        models.windowed(self.source)
        self.check(self.source, "--split 4,5,5 --concurrency 2")
        self.check(self.source, "--gpus 1")


class Mixes(Case):
    def check(self, config, mixes):
        file = self.folder / "config.json"
        file.write_text(json.dumps(config))
        for mix in mixes.split():
            real = json.loads(stagecut(self.quantized(mix), "--json"))
            ours = json.loads(stagecut(file, "--schedule", "serve", "--weights", mix, "--json"))
            with self.subTest(mix):
                ratio = ours["model"]["parameter_bytes"] / real["model"]["parameter_bytes"]
                self.assertAlmostEqual(ratio, 1, delta=0.01)

    def test_dense(self):
        mixes = "q2_k q3_k_s q3_k_m q3_k_l iq4_xs iq4_nl q4_0 q4_1 q4_k_s q4_k_m q5_0 q5_1"
        self.check(models.dense(self.source), f"{mixes} q5_k_s q5_k_m q6_k q8_0")

    def test_rows_that_do_not_divide(self):
        self.check(models.dense(self.source, 1056), "q3_k_s q4_k_m q6_k")

    def test_experts(self):
        self.check(models.experts(self.source), "q3_k_m q4_k_m q5_k_m")


if __name__ == "__main__":
    unittest.main(verbosity=2)
