# Tells each agent at its start where the work stands, and what .github/context.md says if there
# is such a file. Switch it on in policy.yml:
#   rules: [inject-context]
# Or copy it to .github/hookflows/. All that a step prints at these hooks reaches the agent.
name: inject-context
blocking: false
on:
  hooks:
    types: [sessionStart, subagentStart]
steps:
  - name: the team's notes
    shell: bash
    run: if [ -f .github/context.md ]; then cat .github/context.md; fi
  - name: where the work stands
    shell: bash
    timeout: 5
    run: |
      echo "The branch and its uncommitted files, as git lists them:"
      git --no-optional-locks status --short --branch | head -n 20
      echo "The last commits:"
      git log -5 --format='%h %<(100,trunc)%s' 2>/dev/null | sed 's/ *$//'
