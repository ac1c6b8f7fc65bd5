// Offers Tierkeep's tools to Copilot. Each call runs the Python launcher.
/* eslint no-ternary: error -- so that the next line is never reported as unused */
/* eslint-disable -- `tierkeep init` writes this file */
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { joinSession } from "@github/copilot-sdk/extension";

const root = fileURLToPath(new URL("../../..", import.meta.url));
// Not by way of `root`: the plugin's folder may lie in a repository that has the pack.
const committed = fileURLToPath(
  new URL("../../tierkeep/run.py", import.meta.url),
);

function run(python, args, { input = "", env = {} } = {}) {
  const options = {
    cwd: root,
    env: { ...process.env, ...env },
    maxBuffer: 64 << 20,
    windowsHide: true,
  };
  return new Promise((resolve) => {
    const child = execFile(python, args, options, (error, stdout, stderr) =>
      resolve({ failed: Boolean(error), stdout, stderr: stderr || `${error}` }),
    );
    child.stdin.on("error", () => {}); // its exit status tells why
    child.stdin.end(input);
  });
}

async function describe() {
  // As part of the plugin, this file has no pack beside it.
  for (const python of existsSync(committed)
    ? ["python3", "python", "py"]
    : []) {
    const args = ["-I", committed, "_tools", process.env.SESSION_ID ?? ""];
    const { failed, stdout } = await run(python, args);
    if (!failed) return JSON.parse(stdout);
  }
  return { tools: [] };
}

const { python, spare, tools, timer } = await describe();

async function call(name, { _caller, ...args }) {
  // On a commit with no pack, or an older one, the copy under the git directory runs.
  const isOlder = existsSync(join(spare, "..", "engine-kept"));
  const launcher = existsSync(committed) && !isOlder ? committed : spare;
  const { failed, stdout, stderr } = await run(
    python,
    [launcher, "tool", name],
    {
      input: JSON.stringify(args),
      env: { TIERKEEP_CALLER: JSON.stringify(_caller ?? {}) },
    },
  );
  // Parsing undoes the escapes that keep the launcher's output in ASCII.
  const result = stdout.startsWith("{")
    ? JSON.parse(stdout)
    : { error: stderr };
  const text = JSON.stringify(result);
  return failed
    ? { textResultForLlm: text, resultType: "failure", error: text }
    : { textResultForLlm: text, resultType: "success" };
}

const joined = joinSession({
  tools: tools.map((tool) => ({
    ...tool,
    defer: "never",
    handler: (args) => switchMcpOff().then(() => call(tool.name, args ?? {})),
  })),
});

// Else the model would see each tool twice, as it may in a request sent right after the join.
// `excludedTools` would leave no such gap, but it replaces the person's own --excluded-tools.
async function switchMcpOff() {
  if (!tools.length) return;
  const session = await joined;
  // It fails where there is no such server.
  await session.rpc.mcp.disable({ serverName: "tierkeep" }).catch(() => {});
}

// Each extension that joins after this one switches the server on again. The event can come before
// that, so each call of a tool makes sure as well.
(await joined).on("session.extensions_loaded", switchMcpOff);
await switchMcpOff();

if (timer) {
  const { startTimer } = await import("./timer.mjs");
  startTimer(await joined, python, committed, root);
}
