import { computed, signal } from "@preact/signals";

const here = () => location.pathname + location.search;
const address = signal(here());
const url = computed(() => new URL(address.value, location.origin));

export const segments = computed(() => url.value.pathname.split("/").slice(1).map(decoded));
export const query = computed(() => url.value.searchParams);

export function navigate(to: string, { replace = false } = {}) {
  history[replace || to === here() ? "replaceState" : "pushState"](null, "", to);
  address.value = here();
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

addEventListener("popstate", () => {
  address.value = here();
});

addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link || link.target || link.download || link.origin !== location.origin) return;
  if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(link.pathname + link.search);
});
