// A team's own extension, with one tool and one hook.
// Copy it to .github/extensions/team/extension.mjs, and start `copilot --experimental`.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { joinSession } from "@github/copilot-sdk/extension";

// The session may have started in a subfolder.
const root = fileURLToPath(new URL("../../..", import.meta.url));
const MOST_LINES = 50;

function failure(text) {
  return { textResultForLlm: text, resultType: "failure", error: text };
}

// Copilot does not hold the model to the schema, so a handler checks its arguments.
async function listTodos({ path = "." } = {}) {
  if (typeof path !== "string" || !path) {
    return failure("`path` must be a file or folder, such as src.");
  }
  // With a list of arguments and no shell, the model's text stays data.
  const search = ["grep", "-nIw", "--untracked", "TODO", "--", path];
  try {
    const { stdout } = await promisify(execFile)("git", search, {
      cwd: root,
      timeout: 10_000,
      maxBuffer: 16 << 20,
    });
    const lines = stdout.trimEnd().split("\n");
    const shown = lines.slice(0, MOST_LINES).map((line) => line.slice(0, 200));
    return [`${lines.length} found.`, ...shown].join("\n");
  } catch (error) {
    return error.code === 1 ? "0 found." : failure(error.stderr || `${error}`);
  }
}

// This sees one spelling only. For a rule that must hold, use the policy or a hook rule.
function refusePublishing({ toolName, toolArgs }) {
  if (toolName !== "bash" && toolName !== "powershell") return;
  const args = typeof toolArgs === "string" ? JSON.parse(toolArgs) : toolArgs;
  if (/(^|[;&|])\s*npm\s+publish\b/m.test(args.command)) {
    return deny("Releases come from CI. To try the package, run npm pack.");
  }
}

function deny(reason) {
  return { permissionDecision: "deny", permissionDecisionReason: reason };
}

// Standard output carries the protocol, so log with session.log and never console.log.
await joinSession({
  tools: [
    {
      name: "team_todos", // unique among all extensions
      description: "List the TODO comments in the repository.",
      parameters: {
        type: "object",
        properties: {
          path: { type: "string", description: "A file or folder" },
        },
      },
      handler: listTodos,
    },
  ],
  hooks: {
    // A hook that throws lets the call through. With no objection, return nothing:
    // "allow" would skip the person's own prompt.
    onPreToolUse: (input) => {
      try {
        return refusePublishing(input);
      } catch (error) {
        return deny(`The team's extension failed. Tell the person: ${error}`);
      }
    },
  },
});
