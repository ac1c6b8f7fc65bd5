// The timer that cron.json can opt in to. Python claims what is due; this starts the sub-agents.
/* eslint no-ternary: error -- so that the next line is never reported as unused */
/* eslint-disable -- `tierkeep init` writes this file */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

// Always a new sub-agent: a message to a running one would mix two jobs in one context.
async function dispatch(
  { tasks },
  { agentType, prompt, name, model, seconds },
) {
  const { agentId: id } = await tasks.startAgent({
    agentType,
    prompt,
    name,
    description: `Scheduled job ${name}`,
    ...(model ? { model } : {}),
  });
  const until = performance.now() + seconds * 1000;
  while (performance.now() < until) {
    const task = (await tasks.list()).tasks.find((each) => each.id === id);
    if (task?.status === "idle" || task?.status === "completed") {
      const reply = task.result ?? task.latestResponse ?? "";
      return { agent: id, status: "ok", reply };
    }
    if (task?.status !== "running") {
      const cause = task?.error ?? "The sub-agent was cancelled.";
      return { agent: id, status: "failed", cause };
    }
    await sleep(250);
  }
  await tasks.cancel({ id });
  const cause = `It was stopped after ${seconds} seconds.`;
  return { agent: id, status: "timed-out", cause };
}

export function startTimer(session, python, launcher, root) {
  const args = ["-I", launcher, "_timer", session.sessionId];
  const child = spawn(python, args, { cwd: root, windowsHide: true });
  const warn = (text) =>
    session.log(`${text}`, { level: "warning" }).catch(() => {});
  child.on("error", warn);
  child.stdin.on("error", () => {}); // it has ended, and has said why
  createInterface({ input: child.stderr }).on("line", warn);
  createInterface({ input: child.stdout }).on("line", async (line) => {
    const order = JSON.parse(line);
    const outcome = await dispatch(session.rpc, order).catch((error) => ({
      status: "failed",
      cause: `${error.message ?? error}`,
    }));
    child.stdin.write(`${JSON.stringify({ id: order.id, ...outcome })}\n`);
  });
}
