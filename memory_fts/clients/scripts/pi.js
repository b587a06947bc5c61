export default function (pi) {
  let source; // why the session began, until its first prompt has carried the start
  const session = (context) => ({ cwd: context.cwd, session_id: context.sessionManager.getSessionId() });
  pi.on("session_start", ({ reason }) => void (source = reason));
  pi.on("session_compact", async (_, context) => void (await hook("PreCompact", session(context))));
  pi.on("before_agent_start", async ({ prompt }, context) => {
    // Pi says "startup" for a continued session too, which must not get its start a second time.
    const opening = { ...session(context), source: source === "fork" ? source : "" };
    const start = source ? await hook("SessionStart", opening) : "";
    source = undefined;
    const notes = await hook("UserPromptSubmit", { ...session(context), prompt });
    const content = [start, notes].filter(Boolean).join("\n\n");
    if (content) return { message: { customType: "memory-fts", content, display: false } };
  });
  pi.on("tool_result", async ({ toolName, input, content, isError }, context) => {
    const said = content.map((block) => block.text ?? "").join("\n");
    const output = said.replace(/\s*Command exited with code \d+$/, "");
    const text = await afterTool(session(context), toolName, input, output, isError);
    if (text) return { content: [...content, { type: "text", text }] };
  });
}
