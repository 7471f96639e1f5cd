// Yarn puts a `node` of its own first on a script's PATH. That would hide the shim from prepare.sh, which is what
// loads the hooks when the script sets NODE_OPTIONS itself.
"use strict";

const { ChildProcess } = require("child_process");

exports.keepShimsFirst = () => {
  const shims = process.env.BREVI_SHIMS;
  if (!shims) return;
  const spawn = ChildProcess.prototype.spawn;
  ChildProcess.prototype.spawn = function (options) {
    options.envPairs &&= options.envPairs.map((pair) => pair.replace(/^PATH=/, `PATH=${shims}/node:`));
    return spawn.call(this, options);
  };
};
