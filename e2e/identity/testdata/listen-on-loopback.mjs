// Makes the conformance suite's servers listen on loopback. They give only a port, which would mean every interface.
import { Server, _createServerHandle } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  // With a host, listening begins after a lookup, and the suite reads its port at once. A bound handle avoids that.
  if (typeof port !== "number" || typeof rest[0] === "string") return listen.call(this, port, ...rest);
  return listen.call(this, _createServerHandle("127.0.0.1", port, 4), ...rest);
};
