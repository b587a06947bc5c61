import { execFile } from "node:child_process";

// Gives an event to `memory-fts hook`, and resolves to the text for the agent. It never rejects,
// so that the client goes on when memory cannot be reached.
function hook(name, event) {
  return new Promise((resolve) => {
    const options = { timeout: SECONDS * 1000, windowsHide: true };
    const child = execFile(COMMAND[0], COMMAND.slice(1), options, (_, answer) => resolve(answer));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify({ hook_event_name: name, ...event }));
  })
    .then((answer) => JSON.parse(answer).hookSpecificOutput.additionalContext)
    .catch(() => "");
}

function afterTool(session, tool_name, tool_input, output, hasFailed) {
  const event = { ...session, tool_name, tool_input };
  if (hasFailed) return hook("PostToolUseFailure", { ...event, error: output });
  if (!/^(bash|powershell|read|edit|write|apply_patch)$|memory_get$/.test(tool_name)) return "";
  return hook("PostToolUse", { ...event, tool_response: { stdout: output } });
}
