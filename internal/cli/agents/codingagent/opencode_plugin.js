// Remit's plugin for opencode. It asks Remit before each tool call, and books a conversation's calls to one run.
/* global setTimeout, clearTimeout */

import { resolve } from "node:path";

const remitURL = "http://127.0.0.1:7420";

/** A call that takes this long is probably waiting for an approver. */
const noticeAfterMs = 3000;

/**
 * @param {Record<string, unknown>} hook
 * @returns {Promise<{permissionDecision?: string, permissionDecisionReason?: string, updatedInput?: Record<string, unknown>}>}
 */
async function send(hook) {
  const response = await fetch(`${remitURL}/hooks/opencode`, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.REMIT_KEY}`, "Content-Type": "application/json" },
    body: JSON.stringify(hook),
  });
  if (!response.ok) throw new Error(`Remit answered with status ${response.status}`);
  return (await response.json()).hookSpecificOutput ?? {};
}

/** @type {import("@opencode-ai/plugin").Plugin} */
export const Remit = async ({ client, directory }) => {
  /**
   * A subagent has a session of its own, and its calls belong to the run of the session that the user started.
   * @param {string} id
   * @returns {Promise<string>}
   */
  async function runOf(id) {
    const parent = (await client.session.get({ path: { id } })).data?.parentID;
    return parent ? runOf(parent) : id;
  }

  /**
   * A lost report does not fail the call, which has already run.
   * @param {string} event
   * @param {{sessionID: string, callID: string}} call
   * @param {string} [error]
   */
  async function report(event, call, error) {
    await send({ hook_event_name: event, tool_use_id: `${call.sessionID}-${call.callID}`, error }).catch(() => undefined);
  }

  function showNotice() {
    const message = `Waiting for Remit (approvals: ${remitURL}/console/approvals)`;
    client.tui.showToast({ body: { message, variant: "info" } }).catch(() => undefined);
  }

  return {
    "chat.headers": async ({ sessionID, model }, { headers }) => {
      if (["anthropic", "openai"].includes(model.providerID)) headers["Remit-Run-Id"] ??= await runOf(sessionID);
    },

    // An error stops the call, also one from a Remit that cannot be reached.
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const hook = {
        hook_event_name: "PreToolUse",
        session_id: await runOf(sessionID),
        cwd: resolve(directory, (tool === "bash" && args.workdir) || "."),
        tool_use_id: `${sessionID}-${callID}`,
        tool_name: tool,
        tool_input: args,
      };
      const notice = setTimeout(showNotice, noticeAfterMs);
      const answer = await send(hook).finally(() => clearTimeout(notice));
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason);
      if (answer.updatedInput) {
        // opencode goes on with this very object.
        for (const name of Object.keys(args)) Reflect.deleteProperty(args, name);
        Object.assign(args, answer.updatedInput);
      }
    },

    "tool.execute.after": (call) => report("PostToolUse", call),

    // A tool that fails has no hook after it.
    event: async ({ event }) => {
      const part = event.type === "message.part.updated" ? event.properties.part : undefined;
      if (part?.type === "tool" && part.state.status === "error") await report("PostToolUseFailure", part, part.state.error);
    },
  };
};
