# Checks Tierkeep's policy and the agents' memory, and that the guard still holds.
name: Tierkeep

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  guard:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: python3 .github/tierkeep/run.py check
      - run: python3 .github/tierkeep/run.py redteam
        if: ${{ !cancelled() }}
