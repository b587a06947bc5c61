export const MemoryFts = async ({ directory }) => {
  const started = new Set();
  const parents = new Map();
  const session = (id) =>
    parents.get(id)
      ? { cwd: directory, session_id: parents.get(id), agent_id: id }
      : { cwd: directory, session_id: id };
  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created") parents.set(properties.info.id, properties.info.parentID);
      if (type === "session.compacted") await hook("PreCompact", session(properties.sessionID));
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      let prompt = typed.map((part) => part.text).join("\n");
      // `opencode run` puts the prompt in quotes, and quoted words would not count as the user's.
      if (process.argv.includes("run") && /^".*"$/s.test(prompt))
        prompt = prompt.slice(1, -1).replaceAll('\\"', '"');
      const opening = parents.get(sessionID) ? "SubagentStart" : "SessionStart";
      const start = started.has(sessionID) ? "" : await hook(opening, session(sessionID));
      started.add(sessionID);
      const notes = await hook("UserPromptSubmit", { ...session(sessionID), prompt });
      const text = [start, notes].filter(Boolean).join("\n\n");
      const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}m`; // parts are ordered by their ids
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      const notes = await afterTool(session(sessionID), tool, args, result.output, result.metadata?.exit);
      if (notes && typeof result.output === "string") result.output += `\n\n${notes}`;
    },
  };
};
