import assert from "node:assert/strict";
import { test } from "node:test";
import { cost, countedIn, lastDays, NOT_ITEMISED, shares } from "../src/core/spending";

const day = (date, costUsd, model = "opus") => ({ date, costUsd, models: [{ model, costUsd }] });
const byModel = (days) =>
  shares(days, (usage) => usage.models.map((row) => [row.model, row])).map(([name, rows]) => [name, cost(rows)]);

function usage(days, countedUsd) {
  const today = "2027-03-14"; // when clocks in the United States go forward
  return { machines: [{ days }], countedUsd, budget: { today, spentTodayUsd: countedUsd[today] ?? 0 } };
}

test("the period ends on the host's today, in whatever zone the browser is", () => {
  for (const zone of ["Pacific/Pago_Pago", "America/New_York", "Pacific/Kiritimati"]) {
    process.env.TZ = zone;
    const days = lastDays(usage([day("2027-03-14", 2)], { "2027-03-14": 2 }), 2);
    assert.deepEqual(
      days.map(({ date }) => date),
      ["2027-03-13", "2027-03-14"],
    );
    assert.deepEqual(byModel(days), [["opus", 2]]);
  }
});

test("with an unpriced model or a lost lease, the period holds today, and its rows add up to it", () => {
  const itemised = [day("2027-03-14", 14.5), day("2027-03-14", undefined, "homemade")];
  const days = lastDays(usage(itemised, { "2027-03-13": 1, "2027-03-14": 19 }), 30);
  assert.equal(countedIn(days), 20);
  assert.deepEqual(byModel(days), [
    ["opus", 14.5],
    ["homemade", 0],
    [NOT_ITEMISED, 5.5],
  ]);
});

test("work that counted before midnight and was itemised after it is there once", () => {
  const days = lastDays(usage([day("2027-03-14", 5)], { "2027-03-13": 3, "2027-03-14": 2 }), 7);
  assert.equal(countedIn(days), 5);
  assert.deepEqual(byModel(days), [["opus", 5]]);
});
