"""Copilot's names for its variables, files, programs and tools.

Any layer may import this module, so it holds only constants and imports nothing.
"""

# Copilot sets this to the session's id for the commands that an agent runs.
SESSION_VARIABLE = "COPILOT_AGENT_SESSION_ID"
# Any of these shows that Copilot started a process.
AGENT_VARIABLES = (SESSION_VARIABLE, "COPILOT_CLI", "COPILOT_AGENT")

# Copilot keeps a user's files in the folder that this variable names, or else in ~/.copilot.
HOME_VARIABLE = "COPILOT_HOME"
HOME_FOLDER = ".copilot"
# The files and folders there that decide what an agent may do.
USER_SETTINGS = (
    "config.json", "settings.json", "mcp-config.json", "permissions-config.json", "hooks",
)  # fmt: skip
# The same in ~/.claude, which is Claude Code's folder.
CLAUDE_USER_SETTINGS = ("settings.json", "settings.local.json")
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

# This one is given no tool that edits files.
READ_ONLY_AGENTS = ("explore",)

# The tools that change nothing. Those that start a sub-agent count, since its calls are checked.
READ_ONLY_TOOLS = (
    "view", "grep", "rg", "glob", "show_file", "skill", "task", "tool_search_tool",
    "read_bash", "list_bash", "stop_bash", "read_powershell", "list_powershell",
    "stop_powershell", "read_agent", "list_agents", "write_agent",
    "web_fetch", "web_search", "fetch_copilot_cli_documentation",
    "ask_user", "report_intent", "update_todo", "task_complete", "exit_plan_mode",
    "sql", "session_store_sql", "Read", "Grep", "Glob", "Task", "Agent", "runSubagent",
)  # fmt: skip
# The arguments by which those tools name the file that they read.
PATH_ARGUMENTS = ("path", "filePath", "file_path")
# These start a sub-agent. The guard sees them anyway, as an agent's kind limits whom it may start.
DISPATCH_TOOLS = ("task", "Task", "Agent", "runSubagent")
# The entries of an agent file's `tools:` list that give it a shell, in lower case.
SHELL_TOOL_ALIASES = ("bash", "shell", "execute", "powershell", "runcommands", "runinterminal")
