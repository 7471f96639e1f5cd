import assert from "node:assert/strict";
import { test } from "node:test";
import { holdsSecret, isSaved, patchOf, replacedBy, typedOf } from "../src/pages/settings/values";

const LINES = { kind: "lines" };
const VARIABLES = { kind: "variables" };
const SECRET = { kind: "secret" };
const SECRETS = { kind: "secret-variables" };

/** The patch for a list or a table that had `seen`, after one more entry was typed. */
const withAdded = (field, seen, entry) => patchOf(field, { typed: [...typedOf(field, seen), entry], seen });

test("a command of several lines stays one check", () => {
  assert.deepEqual(withAdded(LINES, ["if a; then\n  b\nfi"], "lint"), ["if a; then\n  b\nfi", "lint"]);
});

test("a table's patch names only the entries that were touched", () => {
  const patch = withAdded(VARIABLES, { A: "1\n2" }, { name: " B ", value: "3" });
  assert.deepEqual(patch, { B: "3" });
  assert.deepEqual(replacedBy(VARIABLES, patch, { A: "other", THEIRS: "x" }), { B: null });
  assert.deepEqual(patchOf(SECRETS, { typed: [], seen: { OLD: "***" } }), { OLD: null });
});

test("a secret's mask is never in a field or a patch", () => {
  assert.equal(typedOf(SECRET, "***"), "");
  assert.deepEqual(withAdded(SECRETS, { OLD: "***" }, { name: "NEW", value: "hunter2" }), { NEW: "hunter2" });
});

test("a secret with no name, a name with no secret, and a secret of spaces are refused", () => {
  assert.throws(() => withAdded(SECRETS, {}, { name: "", value: "hunter2" }), /needs a name/);
  assert.throws(() => withAdded(SECRETS, {}, { name: "hunter2", value: "" }), /needs its secret/);
  assert.throws(() => patchOf(SECRET, { typed: "  ", seen: "***" }), /only spaces/);
});

test("a login inside a URL counts as a secret", () => {
  assert.ok(holdsSecret({ kind: "text" }, { typed: "https://me:hunter2@git.test/web" }));
  assert.ok(!holdsSecret({ kind: "text" }, { typed: "https://git.test/@me" }));
});

test("an edit that the host already has is saved, and is no conflict", () => {
  assert.ok(isSaved({ kind: "number" }, { typed: "50", seen: 200 }, 50));
  assert.ok(!isSaved({ kind: "number" }, { typed: "50", seen: 200 }, 70));
  assert.ok(!isSaved(SECRET, { typed: "mine", seen: "" }, "***"));
});
