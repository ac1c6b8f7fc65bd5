"""Run every benchmark, one after another. Exits 1 if one misses its target or fails.

With --publish, each one's output replaces its block in docs/benchmarks.md.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "benchmarks.md"
_BLOCK = re.compile(r"^<!-- (\w+) -->\n.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)
_NEED_DATA = ("coding", "locomo", "nl2bash")


def machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    chip = model[1] if model else platform.machine()
    system = f"{platform.system()} and Python {platform.python_version()}"
    return f"Measured on {os.cpu_count()} cores ({chip}), under {system}."


def run(name: str, options: argparse.Namespace) -> subprocess.CompletedProcess[str]:
    words = [getattr(options, name)] if name in _NEED_DATA else []
    if name == "hooks" and options.safety_net:
        words = ["--safety-net", options.safety_net]
    argv = [sys.executable, str(HERE / f"{name}.py"), *words]
    path = os.pathsep.join([str(HERE.parent / ".tools/node_modules/.bin"), os.environ["PATH"]])
    return subprocess.run(argv, env={**os.environ, "PATH": path}, stdout=subprocess.PIPE, text=True)


def with_figures(page: str, outputs: dict[str, str]) -> str:
    def filled(block: re.Match[str]) -> str:
        output = outputs.get(block[1])
        return f"<!-- {block[1]} -->\n\n{output}\n\n<!-- end -->" if output else block[0]

    return _BLOCK.sub(filled, page)


def main() -> int:
    page = PAGE.read_text(encoding="utf-8")
    names = [name for name in _BLOCK.findall(page) if name != "machine"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(names)}")
    parser.add_argument("--publish", action="store_true", help="write the figures into the docs")
    parser.add_argument("--coding", metavar="FOLDER", help="see coding.py")
    parser.add_argument("--locomo", metavar="FOLDER", help="one JSON file for each conversation")
    parser.add_argument("--nl2bash", metavar="FILE", help='JSON lines, each with a "command"')
    parser.add_argument("--safety-net", metavar="PATH", help="node_modules/.bin/cc-safety-net")
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    outputs, missed = {"machine": machine()}, []
    print(outputs["machine"])
    for name in options.names or names:
        print(f"\n## {name}\n", flush=True)
        if name in _NEED_DATA and not getattr(options, name):
            print(f"Skipped: it needs --{name}.")
            continue
        done = run(name, options)
        print(done.stdout, end="", flush=True)
        missed += [name] if done.returncode else []
        if "| - |" in done.stdout:  # a miss is published too, but not a crash
            outputs[name] = done.stdout.strip()
    if options.publish:
        PAGE.write_text(with_figures(PAGE.read_text(encoding="utf-8"), outputs), encoding="utf-8")
    print(f"\nMissed or failed: {', '.join(missed)}." if missed else "\nNo target was missed.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
