# Denies edits of lock files by a file tool, a redirect, sed and the like. Package managers may
# change them, and so may removing one to have it made anew. Switch it on in policy.yml:
#   rules: [lock-files]
what: a lock file, which its package manager writes
action: deny
by_hand_only: true
patterns:
  - package-lock.json
  - npm-shrinkwrap.json
  - yarn.lock
  - pnpm-lock.yaml
  - bun.lock
  - deno.lock
  - poetry.lock
  - uv.lock
  - pdm.lock
  - Pipfile.lock
  - Cargo.lock
  - go.sum
  - Gemfile.lock
  - composer.lock
  - packages.lock.json
  - pubspec.lock
  - mix.lock
  - flake.lock
