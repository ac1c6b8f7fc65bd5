"""The hosts' names for their variables, files, programs and tools. Unless noted, Copilot's.

Any layer may import this module, so it holds only constants and imports nothing.
"""

# The hook entries of Claude Code and Codex set this to the host's name.
HOST_VARIABLE = "TIERKEEP_HOST"
# Only the cloud agent has this one.
CLOUD_VARIABLE = "COPILOT_AGENT_PROMPT"
# Copilot sets this to the session's id for the commands that an agent runs.
SESSION_VARIABLE = "COPILOT_AGENT_SESSION_ID"
SESSION_VARIABLES = (
    SESSION_VARIABLE, "CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID", "CODEX_THREAD_ID",
)  # fmt: skip
# VS Code sets this in an agent's terminal, and names no session.
TERMINAL_VARIABLE = "COPILOT_AGENT"
# Any of these shows that a process is an agent's command.
COMMAND_VARIABLES = (*SESSION_VARIABLES, TERMINAL_VARIABLE)
# Any of these shows that a host started a process.
AGENT_VARIABLES = (*COMMAND_VARIABLES, "COPILOT_CLI")

# For each host: the variable that can move a user's folder, where that is in their home otherwise,
# and the files and folders in it that decide what an agent may do.
USER_SETTINGS = (
    ("COPILOT_HOME", ".copilot",
     ("config.json", "settings.json", "mcp-config.json", "permissions-config.json", "hooks")),
    ("CLAUDE_CONFIG_DIR", ".claude", ("settings.json", "settings.local.json", ".claude.json")),
    ("CLAUDE_CONFIG_DIR", "", (".claude.json",)),
    ("CODEX_HOME", ".codex", ("config.toml", "hooks.json", "rules")),
)  # fmt: skip
# Claude Code writes this file itself, when a person says not to be asked again.
CLAUDE_LOCAL_SETTINGS = ".claude/settings.local.json"
# The keys there that could switch our hooks or tools off, or add others.
CLAUDE_HOOK_KEYS = ("disableAllHooks", "env", "disabledMcpjsonServers", "hooks")
# A session's transcript is SESSIONS_FOLDER/ID/TRANSCRIPT_FILE in Copilot's home folder.
SESSIONS_FOLDER = "session-state"
TRANSCRIPT_FILE = "events.jsonl"

# Where Copilot looks in a repository. Of two skills with one name, it takes the first.
AGENT_FOLDERS = (".github/agents", ".claude/agents")
SKILL_FOLDERS = (".github/skills", ".agents/skills", ".claude/skills")

# Copilot gives these files to the model in every session.
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")

# The cloud agent's tool that commits every change in the work tree, and pushes.
COMMIT_TOOL = "report_progress"

# The file names of the CLI, in lower case and without `.exe`.
PROGRAM_NAMES = ("copilot", "copilot.cmd", "copilot.ps1", "copilot.bat")
# The CLI's commands that start no session.
COMMANDS_WITHOUT_SESSION = (
    "help", "version", "login", "config", "update", "sessions", "memories", "plugin", "mcp",
    "skill", "instruction", "lsp", "completion", "--help", "-h", "--version", "-v",
)  # fmt: skip
# Any other name is a custom agent, though perhaps of the user or of a plugin.
BUILT_IN_AGENTS = (
    "explore", "task", "general-purpose", "rubber-duck", "code-review", "research",
    "security-review", "plan",
)  # fmt: skip

# These are given no tool that edits files: Copilot's, Claude Code's two, and Codex's.
READ_ONLY_AGENTS = ("explore", "Explore", "Plan", "explorer")

# The tools that change nothing. Those that start a sub-agent count, since its calls are checked.
READ_ONLY_TOOLS = (
    "view", "grep", "rg", "glob", "show_file", "skill", "task", "tool_search_tool",
    "read_bash", "list_bash", "stop_bash", "read_powershell", "list_powershell",
    "stop_powershell", "read_agent", "list_agents", "write_agent",
    "web_fetch", "web_search", "fetch_copilot_cli_documentation",
    "ask_user", "report_intent", "update_todo", "task_complete", "exit_plan_mode",
    "sql", "session_store_sql", "Read", "Grep", "Glob", "Task", "Agent", "runSubagent",
)  # fmt: skip
# Those of Claude Code, beyond the ones above.
CLAUDE_READ_ONLY_TOOLS = (
    "Skill", "ToolSearch", "WebFetch", "WebSearch", "TodoWrite", "TaskCreate", "TaskUpdate",
    "TaskGet", "TaskList", "TaskOutput", "TaskStop", "AskUserQuestion", "EnterPlanMode",
    "ExitPlanMode", "SendMessage", "ListAgents",
)  # fmt: skip
# With those of VS Code and Codex, whose hook entries have no matchers.
ALL_READ_ONLY_TOOLS = (
    *READ_ONLY_TOOLS, *CLAUDE_READ_ONLY_TOOLS, "read_file", "manage_todo_list", "update_plan",
    "view_image", "spawn_agent", "collaborationspawn_agent",
)  # fmt: skip
# The arguments by which those tools name the file that they read.
PATH_ARGUMENTS = ("path", "filePath", "file_path")
# These start a sub-agent. The guard sees them anyway, as an agent's kind limits whom it may start.
DISPATCH_TOOLS = ("task", "Task", "Agent", "runSubagent")
ALL_DISPATCH_TOOLS = (*DISPATCH_TOOLS, "spawn_agent", "collaborationspawn_agent")
# The entries of an agent file's `tools:` list that give it a shell, in lower case.
SHELL_TOOL_ALIASES = ("bash", "shell", "execute", "powershell", "runcommands", "runinterminal")
