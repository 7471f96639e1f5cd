import assert from "node:assert/strict";
import { test } from "node:test";
import { canRetry, markOf, marksOf, mergeWarnings, successorOf } from "../src/core/standing";

const DELIVERED = {
  status: "completed",
  attempts: [{ outcome: "completed" }],
  proof: { commit: "a", status: "green" },
};
const labels = (...given) => marksOf(...given).map(({ label }) => label);

test("a page shows the row's mark, and each trouble once", () => {
  const need = { kind: "pull", label: "Conflicts, CI failed", tone: "bad" };
  const run = { ...DELIVERED, need, prTroubles: ["conflict", "ci", "re-review"] };
  assert.deepEqual(labels(run, run.prTroubles), [markOf(run).label, "To review again"]);
  assert.deepEqual(labels({ need: { label: "Weakened, to approve" } }, [], ["Weakened"]), []);
  assert.deepEqual(labels(undefined, ["ci", "unproven"], ["Changed since its proof"]), ["CI failed"]);
  assert.deepEqual(labels(undefined, ["conflict", "changes"]), ["Conflicts", "Changes requested"]);
});

test("a round is under way from when it is queued, and a first attempt is none", () => {
  assert.equal(markOf({ ...DELIVERED, status: "queued" }).label, "Round under way");
  assert.equal(markOf({ status: "running", attempts: [{ outcome: "failed" }, {}] }), undefined);
});

test("a retry is offered only where the host would take it", () => {
  const stopped = { id: "old", ticket: { id: "T" }, status: "cancelled", attempts: [{ kind: "follow-up" }] };
  assert.ok(canRetry({ ...stopped, prState: "open" }));
  assert.ok(!canRetry({ ...stopped, prState: "merged" }));
  assert.ok(!canRetry({ ...stopped, status: "waiting", awaiting: "plan" }));
  const newer = { ...stopped, id: "new", status: "running" };
  assert.equal(successorOf(stopped, [stopped, newer]), newer);
  assert.equal(successorOf(newer, [stopped, newer]), undefined);
});

test("a merge is warned of all that speaks against it, and of nothing else", () => {
  assert.deepEqual(mergeWarnings(DELIVERED, [], "a", "clean"), []);
  assert.match(mergeWarnings({ ...DELIVERED, stackedOn: "parent" }, [], "a").join(), /Merge that one first/);
  assert.match(mergeWarnings(DELIVERED, [], "b").join(), /not verified/);
  assert.match(mergeWarnings({ ...DELIVERED, proof: { commit: "a", status: "red" } }, [], "a").join(), /checks failed/);
  assert.match(mergeWarnings(undefined, [], "a", "blocked").join(), /rules are not met/);
  assert.match(mergeWarnings(undefined, [], "a", "behind").join(), /up to date/);
  assert.match(mergeWarnings(undefined, [], "a", "unstable").join(), /Not every check/);
  assert.deepEqual(mergeWarnings(undefined, ["ci"], "a", "unstable"), ["Its CI has failed."]);
});
