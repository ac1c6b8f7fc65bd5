"""Write the files that are made from others. With --check, name those that are out of date."""

import argparse
import sys
from pathlib import Path

import references

from tierkeep.install import policy_compiler
from tierkeep.workspace import package_files
from tierkeep.workspace.text import pretty_json

PROJECT = Path(__file__).resolve().parent.parent


def generated() -> dict[str, bytes]:
    policy = policy_compiler.compile_policy((PROJECT / "safety/policy.yml").read_bytes())
    schema = policy_compiler.schema(package_files.pack_files())
    return {
        "safety/policy.schema.json": pretty_json.dump(schema),
        "safety/policy.json": pretty_json.dump(policy),
        "docs/commands.md": references.commands().encode(),
        "docs/tool-reference.md": references.tools().encode(),
        "docs/policy.md": references.policy(schema).encode(),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing")
    check, stale = parser.parse_args().check, False
    for name, data in generated().items():
        path = PROJECT / name
        if not check:
            path.write_bytes(data)
        # Python's versions wrap help in different places.
        elif not path.exists() or path.read_bytes().split() != data.split():
            print(f"{name} is out of date. Run scripts/generate.py.")
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
