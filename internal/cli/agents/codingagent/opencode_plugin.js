// Remit's plugin for opencode. It asks Remit before each tool call, and assigns all calls of a conversation to one run.
/* global setTimeout, clearTimeout */

import { resolve } from "node:path";

const remitURL = "http://127.0.0.1:7420";
/** Where the user's own credentials are, which the policy can keep the agent out of. */
const privatePaths = "";

/** A call that takes this long is probably waiting for an approver. */
const noticeAfterMs = 3000;

/**
 * Sends a hook to Remit, and returns its decision.
 * @param {Record<string, unknown>} hook
 * @returns {Promise<{permissionDecision?: string, permissionDecisionReason?: string, updatedInput?: Record<string, unknown>}>}
 */
async function send(hook) {
  const response = await fetch(`${remitURL}/hooks/opencode`, {
    method: "POST",
    headers: {
      Authorization: `Bearer ${process.env.REMIT_KEY}`,
      "Content-Type": "application/json",
      "Remit-Private-Paths": privatePaths,
    },
    body: JSON.stringify(hook),
  });
  if (!response.ok) throw new Error(`Remit answered with status ${response.status}`);
  return (await response.json()).hookSpecificOutput ?? {};
}

/** @type {import("@opencode-ai/plugin").Plugin} */
export const Remit = async ({ client, directory }) => {
  /**
   * Returns the run of a session. A subagent has a session of its own, but belongs to the run of the one that the user started.
   * @param {string} id
   * @returns {Promise<string>}
   */
  async function runOf(id) {
    const parent = (await client.session.get({ path: { id } })).data?.parentID;
    return parent ? runOf(parent) : id;
  }

  /**
   * Tells Remit how a call ended. A failure to report is ignored, because the call has already run.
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

    // Any error thrown here stops the call, so a Remit that cannot be reached counts as a denial.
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
        // opencode runs the tool with this same object, so it must be changed in place.
        for (const name of Object.keys(args)) Reflect.deleteProperty(args, name);
        Object.assign(args, answer.updatedInput);
      }
    },

    "tool.execute.after": (call) => report("PostToolUse", call),

    // opencode calls no hook after a tool that fails, so a failure is taken from its events.
    event: async ({ event }) => {
      const part = event.type === "message.part.updated" ? event.properties.part : undefined;
      if (part?.type === "tool" && part.state.status === "error") await report("PostToolUseFailure", part, part.state.error);
    },
  };
};
