# Refuses a commit while the project's tests fail. It runs the first that applies of `make test`,
# `npm test`, `cargo test`, `go test` and pytest. Switch it on in policy.yml:
#   rules: [test-before-commit]
# Or copy it to .github/hookflows/, and put in your own command.
name: test-before-commit
on:
  commit:
    paths-ignore: ["**/*.md", "**/events.log", "**/LICENSE*"]
steps:
  - name: test
    shell: bash
    run: |
      unset GIT_INDEX_FILE # tests may make repositories of their own
      export CI=true PATH=$PWD/.venv/bin:$PWD/.venv/Scripts:$PATH
      if grep -qs '^test *:' Makefile; then
        exec make test
      elif grep -s '"test" *:' package.json | grep -qv 'no test specified'; then
        exec npm test
      elif [ -f Cargo.toml ]; then
        exec cargo test
      elif [ -f go.mod ]; then
        exec go test ./...
      elif git ls-files -co --exclude-standard '*test_*.py' '*_test.py' | grep -q .; then
        exec pytest -q -x
      fi
      echo '{"additionalContext": "test-before-commit found no tests to run."}'
