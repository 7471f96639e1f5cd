"""The planner against made-up repositories, counting the runs of the suite."""

import math
import random
from dataclasses import dataclass, field

import pytest

from brevi.protocol.work.errands import MergeConflict, MergeReport, MergeStep, SomeTests
from brevi.rules.train.cars import Car
from brevi.rules.train.knowledge import Knowledge, is_answer_to
from brevi.rules.train.planner import NextTry, plan

COMMIT = "c" * 40


def cars_of(count):
    return [Car(f"r{number}", "head") for number in range(count)]


@dataclass
class World:
    """What a worker would find. Each of `breaks` is a set of runs that fail together."""

    breaks: list = field(default_factory=list)
    conflicts: list = field(default_factory=list)  # pairs; one alone conflicts with the base
    flakes: set = field(default_factory=set)  # the numbers of the suite's runs that fail for no reason
    menders: set | None = None  # if set, the base is red without one of these
    knowledge: Knowledge = field(default_factory=Knowledge)
    suite_runs: int = 0

    def fails(self, runs):
        return any(broken <= set(runs) for broken in self.breaks)

    def answer(self, step):
        merged = []
        report = MergeReport(commit=COMMIT)
        for car in step.cars:
            if car.parent and car.parent not in merged:
                continue
            pair = next((pair for pair in self.conflicts if car.run in pair and pair <= {*merged, car.run}), None)
            if pair:
                report.conflicts.append(MergeConflict(run=car.run, clashes_with=[*pair - {car.run}], files=["a"]))
            else:
                merged.append(car.run)
                report.steps.append(MergeStep(run=car.run, tree=COMMIT))
        if merged and step.needs_checks:
            self.suite_runs += 1
            is_unmended = self.menders is not None and self.menders.isdisjoint(merged)
            if self.fails(merged) or self.suite_runs in self.flakes or is_unmended:
                report.status = "red" if self.menders is None else "red-base"
                report.failing = SomeTests(count=1, names=["test_it"])
        return report

    def settle(self, cars):
        for _ in range(1000):
            step = plan(cars, self.knowledge)
            if not isinstance(step, NextTry):
                self.knowledge.suspects = step.suspects
                return step
            report = self.answer(step)
            assert is_answer_to(step.cars, report)
            self.knowledge.learn(step.cars, report)
        raise AssertionError("The planner never ends.")


def held_of(planned):
    return {held.run: (held.reason, held.clashes_with) for held in planned.held}


def test_thirty_independent_changes_cost_one_run_and_conflicts_none():
    world = World()
    assert world.settle(cars_of(30)).ready == cars_of(30)
    assert world.suite_runs == 1
    world = World(conflicts=[{"r3", "r9"}, {"r4"}])
    assert held_of(world.settle(cars_of(30))) == {"r4": ("conflict", []), "r9": ("conflict", ["r3"])}
    assert world.suite_runs == 1


def test_each_pair_that_breaks_costs_a_logarithmic_number_more():
    for seed in range(60):
        chance = random.Random(seed)
        cars = cars_of(chance.choice([8, 30, 30, 64]))
        picked = chance.sample(range(len(cars)), 2 * chance.randint(1, 4))
        pairs = [sorted(picked[at : at + 2]) for at in range(0, len(picked), 2)]
        world = World(breaks=[{f"r{first}", f"r{second}"} for first, second in pairs])
        planned = world.settle(cars)
        assert held_of(planned) == {f"r{second}": ("red", [f"r{first}"]) for first, second in pairs}, seed
        assert world.suite_runs <= 1 + len(pairs) * (2 * math.ceil(math.log2(len(cars))) + 4), seed

        # What is stored answers again for nothing, and a moved base costs no bisection.
        world.suite_runs = 0
        world.knowledge = Knowledge.model_validate_json(world.knowledge.to_json()).narrowed("", cars)
        assert world.settle(cars) == planned, seed
        assert world.suite_runs == 0, seed
        world.knowledge = world.knowledge.narrowed("a later base", cars)
        assert world.settle(cars) == planned, seed
        assert world.suite_runs <= 1 + 3 * len(pairs), seed


def test_whatever_clashes_and_flakes_the_train_is_green_and_nothing_is_held_without_cause():
    for seed in range(300):
        chance = random.Random(seed)
        cars = cars_of(chance.randint(4, 14))
        runs = [car.run for car in cars]
        for number in chance.sample(range(1, len(cars)), chance.randint(0, 3)):
            cars[number] = cars[number]._replace(parent=chance.choice(runs[:number]))
        chance.shuffle(cars)
        world = World(
            breaks=[set(chance.sample(runs, chance.randint(1, 4))) for _ in range(chance.randint(0, 3))],
            conflicts=[set(chance.sample(runs, chance.randint(1, 2))) for _ in range(chance.randint(0, 2))],
            flakes={chance.randint(1, 6)},
        )
        planned = world.settle(cars)
        ready = [car.run for car in planned.ready]
        assert sorted([*ready, *held_of(planned)]) == sorted(runs), seed
        assert not world.fails(ready), seed
        assert not any(pair <= set(ready) for pair in world.conflicts), seed
        assert all(car.parent in (None, *ready[:at]) for at, car in enumerate(planned.ready)), seed
        assert not ready or [step.run for step in planned.report.steps] == ready, seed
        for run, (reason, others) in held_of(planned).items():
            if reason == "parent":
                assert others[0] not in ready, seed
            else:
                assert set(others) <= set(ready), seed
                assert world.fails([run, *others]) if reason == "red" else {run, *others} in world.conflicts, seed
        world.suite_runs = 100
        assert world.settle(cars).ready == planned.ready, seed


@pytest.mark.parametrize(("menders", "ready"), [(set(), 0), ({"r20"}, 30)])
def test_a_red_base_is_not_bisected(menders, ready):
    world = World(menders=menders)
    planned = world.settle(cars_of(30))
    assert len(planned.ready) == ready
    assert all(held.clashes_with == [] and "The base itself" in held.detail for held in planned.held)
    assert world.suite_runs <= 2


def test_on_a_red_base_the_change_that_mends_it_goes_first_and_a_clash_is_still_found():
    cars = cars_of(12)
    cars[7] = cars[7]._replace(is_proven_alone=True)
    planned = World(menders={"r7"}, breaks=[{"r2", "r9"}]).settle(cars)
    assert planned.ready[0].run == "r7"
    assert held_of(planned) == {"r9": ("red", ["r2"])}


def test_a_change_that_is_proven_on_this_base_needs_no_run_alone():
    world = World()
    assert world.settle([Car("r0", "head", is_proven_alone=True)]).held == []
    assert world.suite_runs == 0


def test_a_report_that_skips_a_change_or_blames_a_later_one_is_no_answer():
    step = MergeStep(run="r1", tree=COMMIT)
    assert not is_answer_to(cars_of(2), MergeReport(commit=COMMIT, steps=[step]))
    conflict = MergeConflict(run="r0", clashes_with=["r1"])
    assert not is_answer_to(cars_of(2), MergeReport(commit=COMMIT, steps=[step], conflicts=[conflict]))
