# Tells the agent what a linter finds in a file that it has just written. It changes no file,
# installs nothing, and is silent where the linter is missing. Switch it on in policy.yml:
#   rules: [lint-after-edit]
# Or copy it to .github/hookflows/, and put in your own linters.
name: lint-after-edit
on:
  file:
    lifecycle: post
    types: [create, edit]
    paths: ["**/*.{py,js,jsx,mjs,cjs,ts,tsx,sh,go,rb}"]
    paths-ignore: ["**/node_modules/**", "**/vendor/**"]
steps:
  - name: lint
    shell: bash
    run: |
      file=./${{ event.file.path }}
      [ -f "$file" ] || exit 0
      PATH=$PWD/node_modules/.bin:$PWD/.venv/bin:$PWD/.venv/Scripts:$PATH
      has() { command -v "$1" >/dev/null; }
      configured() { compgen -G "eslint.config.*" >/dev/null || compgen -G ".eslintrc*" >/dev/null; }
      case $file in
        *.py) if has ruff; then ruff check --no-fix --no-cache --force-exclude --quiet "$file"; fi ;;
        *.sh) if has shellcheck; then shellcheck "$file"; else bash -n "$file"; fi ;;
        *.go) if has gofmt; then gofmt -e "$file" >/dev/null; fi ;;
        *.rb) if has ruby; then ruby -c "$file" >/dev/null; fi ;;
        *) if has eslint && configured; then eslint "$file"; fi ;;
      esac
