"""Write safety/policy.json, the policy that holds where a repository's own cannot be read."""

from pathlib import Path

from tierkeep.install import compiler, prettyjson

SAFETY = Path(__file__).resolve().parent.parent / "safety"

if __name__ == "__main__":
    compiled = compiler.compile_policy((SAFETY / "policy.yml").read_bytes())
    (SAFETY / "policy.json").write_bytes(prettyjson.dump(compiled))
