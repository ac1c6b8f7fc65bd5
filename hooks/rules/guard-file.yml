# Denies a change by hand to a file whose first five lines say "DO NOT EDIT" or "@generated".
# The program that makes the file may still write it. Switch it on in policy.yml:
#   rules: [guard-file]
# Or copy it to .github/hookflows/, and name your own files under `paths`.
name: guard-file
on:
  file:
    types: [create, edit]
    paths: ["**"]
env:
  FILE: ${{ event.file.path }}
steps:
  - name: look for the mark
    shell: bash
    run: |
      [ -f "$FILE" ] || exit 0
      mark=$(head -n 5 -- "$FILE" | grep -a -m 1 -e "DO NOT EDIT" -e "@generated") || exit 0
      echo "$FILE is not to be edited by hand. It says: $mark"
      echo "Change what it is made from and make it anew, or ask the person."
      exit 1
