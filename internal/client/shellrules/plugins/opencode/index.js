// drover's plugin for OpenCode, which `drover install opencode` writes.
// It tells drover the permissions of the agent behind each call, so that its rules for bash hold.

import { readFileSync } from "node:fs";

/** @typedef {{permission: string, pattern: string, action: "allow" | "ask" | "deny"}} Rule */

const key = readFileSync(new URL("key", import.meta.url), "utf8");

/** @param {string} name */
const isDrovers = (name) => name.startsWith("drover_");

/** @type {import("@opencode-ai/plugin").Plugin} */
export const drover = async ({ client, worktree }) => {
  /** @type {Map<string, string>} the tool of each open prompt, by the prompt's id */
  const prompts = new Map();
  /** @type {Set<string>} the tools for which a person has answered "always" */
  const alwaysAllowed = new Set();

  /**
   * Returns the rules of the agent that is replying in a session, and then the session's own.
   * @param {string} id
   * @returns {Promise<Rule[]>}
   */
  async function rulesOf(id) {
    // Prompts that a person types meanwhile come after the reply, so more than one message is read.
    const [agents, session, messages] = await Promise.all([
      client.app.agents({ throwOnError: true }),
      client.session.get({ path: { id }, throwOnError: true }),
      client.session.messages({ path: { id }, query: { limit: 20 }, throwOnError: true }),
    ]);
    const reply = messages.data.findLast((message) => message.info.role === "assistant");
    const agent = agents.data.find((candidate) => candidate.name === reply?.info.agent);
    if (!agent) {
      throw new Error("drover cannot tell which agent is calling. Use the bash tool instead.");
    }
    return [...agent.permission, ...(session.data.permission ?? [])];
  }

  return {
    async event({ event: { type, properties } }) {
      if (type === "permission.asked" && isDrovers(properties.permission)) {
        prompts.set(properties.id, properties.permission);
      }
      if (type === "permission.replied") {
        const tool = prompts.get(properties.requestID);
        prompts.delete(properties.requestID);
        if (tool && properties.reply === "always") {
          alwaysAllowed.add(tool);
        }
      }
    },

    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (isDrovers(tool)) {
        const rules = await rulesOf(sessionID);
        args._plugin = { key, tool, worktree, rules, alwaysAllowed: alwaysAllowed.has(tool) };
      }
    },

    async "tool.execute.after"({ tool, args }) {
      if (isDrovers(tool)) {
        delete args._plugin;
      }
    },
  };
};
