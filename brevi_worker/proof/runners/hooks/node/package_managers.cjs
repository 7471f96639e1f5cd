// npm, pnpm and Yarn, where prepare.sh has put a shim for `node` on PATH because their scripts use NODE_OPTIONS.
"use strict";

const { ChildProcess } = require("child_process");

/** Scripts get the variable without the hook, and the shim ahead of the `node` that Yarn puts on their PATH. */
exports.leaveHookToShim = (shims) => {
  if (!require("fs").existsSync(`${shims}/node`)) return;
  const spawn = ChildProcess.prototype.spawn;
  ChildProcess.prototype.spawn = function (options) {
    if (!/(^|\/)node$/.test(options.file)) {
      options.envPairs &&= options.envPairs
        .map((pair) => pair.replace(/^PATH=/, `PATH=${shims}:`))
        .filter((pair) => pair !== `NODE_OPTIONS=--require=${__dirname}/start.cjs`);
    }
    return spawn.call(this, options);
  };
};
