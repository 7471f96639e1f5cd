import { leadsTo } from "../core/advice";
import { isAtLeast } from "../core/me";
import type { Alert, Run } from "../shapes";

type Cause = NonNullable<Run["errorCode"]> | Alert["cause"];

const FIXES: Partial<Record<Cause, [name: string, href: string]>> = {
  budget: ["Budgets", "/settings/budgets"],
  "daily-budget": ["Budgets", "/settings/budgets"],
  login: ["Connectors", "/settings/connectors"],
  "no-credit": ["Connectors", "/settings/connectors"],
  worker: ["Workers", "/workers"],
};

/** The page on which a cause is mended, unless the sentence beside it leads there already. */
export function Fix({ code, beside = "" }: { code?: Cause; beside?: string }) {
  const [name, href] = (code && FIXES[code]) ?? [];
  return href && isAtLeast("admin") && !leadsTo(beside, href) ? (
    <a class="button" href={href}>
      {name}
    </a>
  ) : null;
}
