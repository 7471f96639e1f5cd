import { path, post } from "../../core/api";
import { host } from "../../core/live";
import { gaveUp, hasOpenPull } from "../../core/runs";
import type { Run } from "../../shapes";
import { Button } from "../../ui/controls";
import { Notice } from "../../ui/layout";
import { attempt } from "../../ui/toasts";

const setAutopilot = (run: Run, enabled: boolean) => post(path`/api/runs/${run.id}/autopilot`, { enabled });

export function GaveUp({ run }: { run: Run }) {
  const reason = gaveUp(run);
  return reason ? (
    <Notice tone="warn" text={`Autopilot gave up. ${reason}`}>
      <Button onClick={() => setAutopilot(run, true)}>Try again</Button>
    </Notice>
  ) : null;
}

export function Autopilot({ run }: { run: Run }) {
  const { ci, reviews, conflicts, maxRounds } = host.value.config.autopilot;
  const { enabled = true, rounds = 0 } = run.autopilot ?? {};
  const causes = [ci && "failed CI", reviews && "reviews", conflicts && "conflicts"].filter((cause) => cause !== false);
  const duty = causes.length ? `Follows up on ${new Intl.ListFormat("en-GB").format(causes)}.` : "Off in the settings.";
  if (!hasOpenPull(run) && !rounds) return null;
  return (
    <section class="facts">
      <div class="line">
        <h2 class="caption grow">Autopilot</h2>
        {hasOpenPull(run) && (
          <input
            type="checkbox"
            class="switch"
            aria-label="Autopilot"
            checked={enabled}
            onClick={(event) => {
              event.preventDefault(); // it moves when the host says so
              attempt(() => setAutopilot(run, !enabled));
            }}
          />
        )}
      </div>
      <p>
        {rounds} of {maxRounds} rounds used
      </p>
      {hasOpenPull(run) && !gaveUp(run) && (
        <p class="muted small">{enabled ? duty : "It leaves this pull request alone."}</p>
      )}
    </section>
  );
}
