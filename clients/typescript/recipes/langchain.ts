// Guards every tool of a LangChain agent with Remit, using each tool's name as its id. The model gets a denial as the
// tool's error.
import { Denied, type Remit } from "@remit-gateway/client";
import { createMiddleware, ToolMessage, type AgentMiddleware } from "langchain";

export function remitMiddleware(remit: Remit): AgentMiddleware {
  return createMiddleware({
    name: "Remit",
    wrapToolCall: async (request, handler) => {
      const { name, args, id } = request.toolCall;
      const guarded = remit.guard(name, (approved: typeof args) =>
        handler({ ...request, toolCall: { ...request.toolCall, args: approved } }),
      );
      try {
        return await guarded(args, { intent_id: id, run_id: request.runtime.configurable?.thread_id, signal: request.runtime.signal });
      } catch (failure) {
        if (!(failure instanceof Denied)) throw failure;
        return new ToolMessage({ content: failure.message, tool_call_id: id ?? "", status: "error" });
      }
    },
  });
}
