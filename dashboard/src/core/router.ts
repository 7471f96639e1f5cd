import { computed, signal } from "@preact/signals";

export const here = () => location.pathname + location.search;
const address = signal(here());
const url = computed(() => new URL(address.value, location.origin));

export const segments = computed(() => url.value.pathname.split("/").slice(1).map(decoded));
export const query = computed(() => url.value.searchParams);

/** Whether this page was reached by Back, or by the link up from one of its rows. */
export let isReturning = false;

const lastAddresses = new Map<string, string>();

/** A page's address with the filter that it last had. */
export const asLastSeen = (page: string) => lastAddresses.get(page) ?? page;

function arrive(isReturn: boolean) {
  lastAddresses.set(url.value.pathname, address.value);
  isReturning = isReturn;
  address.value = here();
}

export function navigate(to: string, { replace = false, isReturn = false } = {}) {
  history[replace || to === here() ? "replaceState" : "pushState"](null, "", to);
  arrive(isReturn);
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

addEventListener("popstate", () => arrive(true));

addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link || link.target || link.download || link.origin !== location.origin) return;
  if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(link.pathname + link.search, { isReturn: link.rel === "up" });
});
