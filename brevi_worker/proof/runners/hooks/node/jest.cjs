// Jest. Its own packages are patched and no reporter is added, since naming one would switch the default ones off.
"use strict";

const { Names, ONLY_FILES, Report, claim, harmless, isSelected } = require("./report.cjs");

// How the first line of a failed expectation reads, from Jest's `expect`, node:assert and Chai.
const ASSERTION = /^(Error: )?(expect[.(]|assert[.(])|^\w*AssertionError/;

let report; // once this process has turned out to be the outermost runner
let filesLeft = 0;

/** jest-config: run on after a failure, and let a selection match nothing. */
exports.patchConfig = (module) => {
  const name = module.exports.readConfigs ? "readConfigs" : "readConfig"; // before Jest 24, there is only the second
  replaceExport(module, name, (read) => (...args) => {
    const configs = read(...args);
    // Before Jest 25, the caller does not wait for a promise.
    return configs.then ? configs.then(withOwnSettings) : withOwnSettings(configs);
  });
};

function withOwnSettings(configs) {
  if (claim.isHeld && !report) return configs;
  const changes = ONLY_FILES ? { bail: 0, passWithNoTests: true } : { bail: 0 };
  return { ...configs, globalConfig: Object.freeze({ ...configs.globalConfig, ...changes }) };
}

/** @jest/core, or jest-cli before 24: a run begins with the search for test files, once for each project. */
exports.patchCore = (module) => {
  const searcher = (module.exports.SearchSource ?? module.exports.default).prototype;
  const getTestPaths = searcher.getTestPaths;
  searcher.getTestPaths = async function (globalConfig, ...rest) {
    const found = await getTestPaths.call(this, globalConfig, ...rest);
    if (claim.take()) {
      report = new Report("jest");
      process.on("exit", () => report.close({ triedEveryTest: filesLeft <= 0 }));
    }
    if (!report) return found;
    const tests = found.tests.filter((test) => isSelected(test.path));
    if (!globalConfig.listTests) filesLeft += tests.length;
    return { ...found, tests };
  };
};

/** @jest/test-result, or jest-cli before 24: each file's result joins the run's totals, whichever process ran it. */
exports.patchResults = (module) => {
  const added = new WeakMap(); // how many files each run's totals have had
  replaceExport(module, "addResult", (addResult) => (totals, result) => {
    if (report) {
      added.set(totals, (added.get(totals) ?? 0) + 1);
      filesLeft = totals.numTotalTestSuites - added.get(totals);
      harmless(addFile)(result);
    }
    return addResult(totals, result);
  });
};

/** Jest's exports cannot be assigned to, so the module gets a new set. */
function replaceExport(module, name, wrap) {
  const properties = Object.getOwnPropertyDescriptors(module.exports);
  properties[name] = { value: wrap(module.exports[name]), enumerable: true };
  module.exports = Object.defineProperties({}, properties);
}

function addFile(result) {
  const file = result.testFilePath;
  const error = result.testExecError;
  // After tests have run, such an error comes from an afterAll hook. Jest does not say whose.
  const fileFailure = error && {
    message: `${error.name ?? ""} ${error.message || error.stack}`,
    output: result.failureMessage || String(error.stack),
  };
  const hasPassedTest = result.testResults.some((each) => each.status === "passed");
  if (error && !hasPassedTest) {
    report.addFileFailure(file, fileFailure, { isLoadFailure: result.testResults.length === 0 });
  }
  const names = new Names();
  for (const each of result.testResults) {
    const test = names.next(file, [...each.ancestorTitles, each.title]);
    if (each.status === "failed") report.addFailure(test, failureOfTest(each));
    else if (each.status !== "passed" || each.failing) report.add(test, "skipped");
    else if (error) report.addFailure(test, fileFailure);
    else report.add(test, "passed");
  }
}

function failureOfTest(result) {
  const output = require("util").stripVTControlCharacters(result.failureMessages.join("\n"));
  const message = output.split(/\n\s+at /)[0];
  return { message, output, isAssertion: Boolean(result.failureDetails?.[0]?.matcherResult) || ASSERTION.test(message) };
}
