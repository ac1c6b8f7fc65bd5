# Starts Tierkeep for one of the host's events, which is $1. $2 is claude or codex, or else empty.
# A host's hook entries run this with `sh` at the repository's root, and set $g to its git directory.
# README.md says more.
# shellcheck shell=sh disable=SC2154

event=$1
export TIERKEEP_HOST="$2"
state=$g/tierkeep
pythons='python3 python py python3.14 python3.13 python3.12 python3.11 python3.10'
no_python='no Python 3.10 or later could start it'
python='' payload='' outer='' ask=ask
[ "$TIERKEEP_HOST" = codex ] && ask=deny # Codex would run a call that is answered "ask".
[ -f "$state/python" ] && read -r python <"$state/python"

# Python is not needed for most reads, after a harmless command, or at the end of a session.

has_lost_its_memory() { # A compaction has dropped it, so it must be given again.
  set -- "$state"/compacted/*
  [ -e "$1" ]
}

may_have_rules_on_reads() {
  [ -e "$state/rules-on-reads" ] && return
  for file in .github/tierkeep/policy.yml .github/hookflows .github/hookflows/*; do
    [ "$file" -nt "$state/policy.json" ] && return
    [ -e "$file" ] && [ ! -e "$state/policy.json" ] && return
  done
  return 1
}

knows_the_file() { # recall/files has the names of the files and folders that entries are about.
  [ -s "$state/recall/files" ] || return 1
  read -r known <"$state/recall/files"
  file='' part=''
  for key in path filePath file_path; do
    case $payload in *\"$key\"* | *\"$key\\\"*)
      file=${payload#*\""$key"}
      file=${file#*:*\"}
      file=${file%%\"*}
      ;;
    esac
  done
  case $file in *\\u*) return ;; esac # JSON may spell a letter by its code.
  set -f
  IFS="/\\"
  for part in ${file#"$PWD"}; do
    case $known in *"/$part:/"*) return ;; esac
  done
  case $known in *"/$part/"* | *"/${part##* }/"*) return ;; esac
  return 1
}

was_harmless() { # The hook before the call has found that this command only reads.
  [ -f "$state/harmless" ] && IFS= read -r command <"$state/harmless" || return 1
  payload=$(command -p cat)
  case $payload in *"\"command\":$command"[,}]*) return ;; esac
  return 1
}

case $event in
preRead)
  while IFS= read -r line || [ -n "$line" ]; do payload=$payload$line; done
  has_lost_its_memory || may_have_rules_on_reads || knows_the_file || exit 0
  unset IFS
  ;;
postToolUse) was_harmless && exit 0 ;;
sessionEnd) has_lost_its_memory || exit 0 ;;
configChange) # Claude Code would drop these hooks in mid-session, on a branch without the pack.
  [ -e "$state/engine.zip" ] || exit 0
  command -p grep -qs tierkeep/hook.sh .claude/settings.json .claude/settings.local.json && exit 0
  echo "Tierkeep: this session keeps its earlier settings, which have Tierkeep's hooks." >&2
  exit 2
  ;;
mcp) # The server that offers the tools. A committed engine that is held, or older, is passed over.
  launcher=.github/tierkeep/run.py
  if [ ! -f $launcher ] || [ -e "$state/baseline/engine-held" ] || [ -e "$state/engine-kept" ]; then
    launcher=$state/run.py
  fi
  [ -x "$python" ] && exec "$python" "$launcher" mcp
  for python in $pythons; do
    "$python" -I -S "$launcher" --version >/dev/null 2>&1 && exec "$python" "$launcher" mcp
  done
  echo "Tierkeep: $no_python." >&2
  exit 1
  ;;
esac

# Run the engine. Its copy under the git directory is there on every branch.

for launcher in "$state/run.py" .github/tierkeep/run.py; do
  [ -f "$launcher" ] || continue
  for candidate in ${python:+"$python"} $pythons; do
    set -- "$candidate" -I -S "$launcher" hook "$event"
    if [ -n "$payload" ]; then printf %s "$payload" | "$@"; else "$@"; fi 2>/dev/null && exit 0
  done
done

# No Python could run it. Say so, and put to a person what looks like a change to git or memory.

answer() { # The Copilot CLI reads the outer fields, and the others the inner ones. Codex takes no more.
  [ -n "$TIERKEEP_HOST" ] || outer="$2, "
  echo "{$outer\"hookSpecificOutput\": {\"hookEventName\": \"$1\", $2}}"
  exit 0
}

looks_risky() {
  payload=$(command -p cat)
  [ -z "$payload" ] || [ ${#payload} -gt 20000 ] && return
  # The names of protected files.
  names='(core|working|long-term)[.]md|events[.]log|data.{1,2}agents|[.]env[^a-z]'
  names=$names'|[.]git[^[:alnum:]_.-]|[.]github.{1,2}(hooks|hookflows|tierkeep|extensions'
  names=$names'|mcp|agents|skills|workflows|copilot)|[.]claude.{1,2}settings'
  names=$names'|[.]codex.{1,2}(hooks|config)|cron[.]json'
  # What stands before such a name in a write: a redirect, a program or a tool.
  writes='[^2=-]> ?[^ >]*|([^[:alnum:]_.-]|[^[:alnum:] ]n)(rm|rmdir|mv|cp|ln|tee|dd'
  writes=$writes'|touch|truncate|patch|rsync|chmod|del|move|copy|(sed|perl) -[a-z]*i[^ ]*'
  writes=$writes'|(Set|Add|Clear)-Content|Out-File|(Remove|Move|Copy|Rename|New)-Item) [^;&'
  writes=$writes'|]*|(write|unlink|remove|rmtree)[A-Za-z_]*[(].*'
  writes=$writes'|[Nn]ame.: ?.[[:alnum:]_-]*([Ee]dit|[Ww]rite|create|patch|replace|move'
  writes=$writes'|delete).*'
  # Git changes, and removing a folder above a protected file.
  commands='([^[:alnum:]_.-]'
  commands=$commands'|[^[:alnum:] ]n)git([.]exe)? +(-[^ ]+ +([^ -][^ ]* +)?)*((add|am|apply'
  commands=$commands'|checkout|cherry-pick|clean|commit|merge|mv|pull|push|rebase|reset|restore'
  commands=$commands'|revert|rm|switch|update-ref)[^[:alnum:]_.-]|stash([^ ]| [^ls]| save)'
  commands=$commands'|(branch|tag) -[dDfmM])|git_(add|am|apply|checkout|cherry-pick|clean|commit'
  commands=$commands'|merge|mv|pull|push|rebase|reset|restore|revert|rm|switch|update-ref)'
  commands=$commands'|push_files|([^[:alnum:]_.-]|[^[:alnum:] ]n)(rm|mv|Remove-Item) ([^;&'
  commands=$commands'|]* )?([.]/)?(data|[.]github|[.]|[*])/?[^[:alnum:]_./-]'
  [ -f .github/tierkeep/policy.json ] && while IFS='"' read -r _ key _ value _; do
    [ "$key" = names ] && [ -n "$value" ] && names="$names|$value" # The team's own.
  done <.github/tierkeep/policy.json
  printf %s "$payload" | command -p grep -Eq -e "$commands|($writes)($names)"
  [ $? != 1 ]
}

unchecked="Tierkeep cannot check this call: $no_python."
if [ "$event" = sessionStart ]; then
  text="Tierkeep could not load your memory: $no_python. Tell the person."
  answer SessionStart "\"additionalContext\": \"$text\""
elif [ "$event" = preToolUse ] && looks_risky; then
  text="$unchecked It may change a protected file or git, so a person must agree to it."
  answer PreToolUse "\"permissionDecision\": \"$ask\", \"permissionDecisionReason\": \"$text\""
elif [ "$event" = preToolUse ]; then
  text="$unchecked Until that is fixed, do not write to memory or other protected files,"
  answer PreToolUse "\"additionalContext\": \"$text or change git. Tell the person.\""
fi
exit 0
